"""What the pi extension puts before the model."""

from tests.harnesses.model import Hang, Reply
from tests.harnesses.pi_user import assert_cache_kept, roles_with, system, tool_names

FACT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database listen on?"


def test_each_request_extends_the_last_while_memory_changes(pi_user):
    pi_user.remember("Indent with tabs.", kind="rule")
    pi_user.remember(FACT)
    pi = pi_user.open()
    (first,) = pi.prompt(QUESTION)
    assert "Indent with tabs." in system(first)
    assert roles_with("port 6543", first) == ["user"]
    assert QUESTION in str(first.messages[-1])
    pi.prompt("List the files.", pi_user.rig.pi.shell("ls"))
    pi_user.remember("Never push on Fridays.", kind="rule")
    pi_user.remember("The invoice exporter writes Parquet files.")
    (third,) = pi.prompt("What files does the invoice exporter write?")
    assert roles_with("Never push on Fridays.", third) == ["user"]
    assert "Parquet" in third
    pi.prompt("Thanks.")
    pi.prompt(QUESTION)
    assert_cache_kept(pi.run.requests)
    assert pi.shown("setStatus")[-1] == "memory ✓"
    assert pi.quit().strip() == ""
    assert not pi_user.stored("6543")


def test_a_resumed_session_keeps_its_notes_and_a_disabled_one_sends_none(pi_user):
    pi_user.remember(FACT)
    (first,) = pi_user.print(QUESTION).requests
    (resumed,) = pi_user.print("Thanks.", flags=["--continue"]).requests
    assert "port 6543" in first
    assert_cache_kept([first, resumed])

    pi = pi_user.open("--continue", RECALLD_PI="off")
    (disabled,) = pi.prompt("Go on.")
    assert QUESTION in disabled
    assert "port 6543" not in disabled
    assert "recall_search" not in tool_names(disabled)
    assert "recall" not in [each["name"] for each in pi.command("get_commands")["commands"]]
    assert not pi.shown("setStatus")


def test_disabled_in_the_config_the_daemon_hears_of_no_session(pi_user):
    pi_user.remember(FACT)
    pi_user.daemon.configure("[pi]\nenabled = false\n")
    (request,) = pi_user.print(QUESTION).requests
    assert "port 6543" not in request
    assert "recall_search" not in system(request) + str(request.tools)
    assert not pi_user.sessions()
    assert "port 6543" in pi_user.print(QUESTION, RECALLD_PI="on").requests[0]


def test_settings_come_from_the_config_and_the_launch(pi_user):
    pi_user.remember(FACT)
    pi_user.daemon.configure('[pi]\nrole = "assistant"\npersist = false\nstatus_healthy = "fine"\n')
    pi = pi_user.open(RECALLD_PI_DISPLAY="on", RECALLD_PI_DEBUG="on")
    (request,) = pi.prompt(QUESTION)
    assert roles_with("port 6543", request) == ["assistant"]
    assert request.messages[-1]["role"] == "user"
    pi.prompt("Thanks.")
    assert_cache_kept(pi.run.requests)
    assert "port 6543" not in pi.file.read_text()
    assert pi.shown("setStatus")[-1] == "fine"
    told = pi.quit()
    assert FACT in told
    assert "agent.report answered" in told


def test_a_mistake_in_the_config_is_shown_once(pi_user):
    pi_user.daemon.configure('[pi]\nrole = "robot"\nstatus_unhealthy = "look"\n')
    pi = pi_user.open()
    pi.prompt("Hello.")
    assert pi.shown("setStatus")[-1] == "look"
    assert pi.quit().count("pi.role has a wrong value") == 1


def test_a_prompt_typed_during_a_run_gets_recall_too(pi_user):
    pi_user.remember(FACT)
    pi, hang = pi_user.open(), Hang()
    pi.run.script.steps.extend([hang, pi_user.rig.pi.shell("ls")])
    pi.command("prompt", message="List the files.")
    pi.run.reach(hang)
    pi.command("steer", message=QUESTION)
    hang.released.set()
    pi.run.until(type="agent_settled")
    assert ["port 6543" in request for request in pi.run.requests] == [False, True]
    assert_cache_kept(pi.run.requests)


def test_compaction_renews_the_section_and_summarises_no_recall(pi_user):
    pi_user.remember(FACT)
    pi = pi_user.open()
    pi.prompt(f"{QUESTION} Do not touch the migrations.", pi_user.rig.pi.write("port.txt", "?"))
    pi_user.remember("Never push on Fridays.", kind="rule")
    pi.compact()
    assert QUESTION in pi.run.requests[-1].text + pi.run.requests[-2].text
    assert "port 6543" not in pi.run.requests[-1]
    (after,) = pi.prompt("Go on.")
    assert roles_with("Never push on Fridays.", after) == ["system"]
    assert "Do not touch the migrations." in after
    assert_cache_kept([after, *pi.prompt("And on.")])


def test_a_run_that_compacts_midway_keeps_a_rule_that_came_late(pi_user):
    pi = pi_user.open()
    pi.prompt("Hello.")
    pi_user.remember("Never push on Fridays.", kind="rule")
    pi.prompt("Count the herons. " * 30, "Four. " * 60)
    full = Reply("Two. " * 60, pi_user.rig.pi.shell("ls"), input_tokens=125_000)
    *_, last = pi.prompt("Count the otters. " * 30, full, "A summary.", "A summary.")
    assert "A summary." in last
    assert last.tools
    assert "Never push on Fridays." in last


def test_an_edit_of_a_claimed_file_warns_the_model(pi_user):
    other = pi_user.daemon.connect()
    other("session.open", session="rival", harness="codex", cwd=str(pi_user.project))
    pi = pi_user.open()
    other("claim.acquire", session="rival", file="cart.py")
    write = pi_user.rig.pi.write
    requests = pi.prompt("Write both.", write("free.py", ""), write("cart.py", ""))
    assert [request.messages[-1]["role"] for request in requests] == ["user", "tool", "user"]
    assert "cart.py" in str(requests[-1].messages[-1])
    assert "codex" in str(requests[-1].messages[-1])
    pi.prompt("Thanks.")
    assert_cache_kept(pi.run.requests)
