import json
from contextlib import suppress

import pytest

from recalld_protocol import limits
from tests.support import hooks
from tests.support.daemon import Refused, eventually
from tests.support.samples import entry, record, repository, texts
from tests.support.spaces import exchange
from tests.support.transcripts import ClaudeCode, Codex


def test_a_fact_a_rule_and_a_pin_arrive_by_themselves_under_the_same_project(pair):
    laptop, server = pair
    here, there = laptop.clone("shop"), server.clone("shop")
    server.add("The server knew this clone first", cwd=str(there))
    fact = laptop.add("Invoices round half to even", cwd=str(here), tags=["money"], priority=70)
    laptop.add("Keep the ledger open", cwd=str(here), kind="pin")
    laptop.add("Answer briefly", kind="rule")
    eventually(lambda: "Answer briefly" in (server.home / "MEMORY.md").read_text())
    (hit,) = server("memory.search", query="invoices", cwd=str(there))["hits"]
    assert (hit["id"], hit["tags"], hit["priority"]) == (fact, ["money"], 70)
    assert server("memory.standing", cwd=str(there))["pins"][0]["content"] == "Keep the ledger open"
    assert texts(server("memory.search", query="invoices", cwd=str(server.clone("other")))) == []
    eventually(lambda: laptop("memory.search", query="knew", cwd=str(here))["hits"])


def test_one_merge_links_a_project_without_a_remote_on_both_machines(pair):
    laptop, server = pair
    here, there = (str(repository(each.root / "diary")) for each in pair)
    laptop.add("Written on the laptop", cwd=here)
    server.add("Written on the server", cwd=there)
    exchange(laptop, server, laptop)

    def written(machine, cwd):
        return len(machine("memory.search", query="written", cwd=cwd)["hits"])

    assert written(laptop, here) == written(server, there) == 1
    command = ("project", "merge", f"laptop:{here}", "--into", there)
    assert " ".join(command) in " ".join(server.recall("sync", "status").stdout.split())
    assert server.refusal("project.merge", folders=["laptop:/no"], into=there).kind == "not_found"
    server.recall(*command)
    server.add("Written after the merge", cwd=there)
    exchange(server, laptop)
    laptop.add("Written last", cwd=here)
    exchange(laptop, server)
    assert written(laptop, here) == written(server, there) == 4
    assert laptop("sync.status")["unlinked"] == server("sync.status")["unlinked"] == []


def test_the_deepest_entry_that_is_accepted_holds_up_nothing(pair):
    laptop, server = pair
    laptop("session.open", session="deep")
    for depth in range(limits.NESTING_DEPTH_MAX, 0, -1):
        arguments = json.loads('{"a":' * depth + "1" + "}" * depth)
        call = {"type": "tool_call", "id": "c", "name": "Nest", "arguments": arguments}
        with suppress(Refused):
            laptop("session.append", session="deep", entries=[{**entry(""), "blocks": [call]}])
            break
    laptop("session.event", session="deep", event="quit")
    exchange(laptop, server)
    assert server("session.read", session="deep")["entries"][0]["blocks"][0]["name"] == "Nest"


def test_a_task_is_handed_over_to_a_clone_that_is_made_later(pair, today):
    laptop, server = pair
    here = laptop.clone("tariffs")
    agent = ClaudeCode(laptop.user_home, here).prompt("port the tariff table to the new schema")
    hooks.end(laptop, agent.edit(here / "tariff.py").command("make test", "FAILED test_night", 1))
    laptop.settle()
    exchange(laptop, server)
    there = server.clone("tariffs")
    context = hooks.start(server, Codex(server.user_home, there)).context
    assert "test_night" in context and "on the machine laptop" in context
    assert "tariff.py" in context and str(here) not in context
    assert server("agent.handoff", cwd=str(server.clone("unrelated")))["session"] is None
    assert server.files_holding(str(agent.path)) == []
    # The laptop's sessions are no sign that this machine's hooks work.
    assert "claude-code" not in [each["harness"] for each in server("capture.status")["harnesses"]]


def test_a_session_grows_branches_and_goes_on_elsewhere(pair):
    laptop, server = pair
    first, _ = record(laptop, "grown", "Which queue?", "A wrong turn")
    laptop("session.open", session="grown")
    laptop("session.append", session="grown", entries=[entry("Redis", parent=first["id"])])
    exchange(laptop, server)
    assert server.said("grown") == ["Which queue?", "A wrong turn"]
    laptop("session.event", session="grown", event="quit")
    exchange(laptop, server)
    record(server, "grown", "Redis it is")
    exchange(server, laptop)
    for machine in pair:
        entries = machine("session.read", session="grown", active_only=False)["entries"]
        assert [each["active"] for each in entries] == [True, False, True, True]


def test_a_lesson_is_settled_once(pair):
    laptop, server = pair
    record(laptop, "strict", "Never push to main.", cwd=str(laptop.clone("strict")))
    exchange(laptop, server)
    (lesson,) = server("lesson.list")["lessons"]
    server("lesson.dismiss", id=lesson["id"])
    exchange(server, laptop)
    assert laptop("lesson.list")["lessons"] == []


def test_changes_at_the_same_time_merge_by_field_and_a_lost_text_is_reported(pair):
    laptop, server = pair
    id = laptop.add("Deploy on Mondays", classification="internal")
    exchange(laptop, server)
    with server.offline():
        laptop("memory.edit", id=id, content="Deploy on Tuesdays", classification="sensitive")
        laptop("memory.edit", id=id, tags=["ops"])
        exchange(laptop)
        # The time that a caller gives decides nothing.
        late = {"at": "2001-01-01T00:00:00Z", "classification": "normal", "priority": 90}
        server("memory.edit", id=id, content="Deploy on Fridays", **late)
    exchange(server, laptop)
    for machine in pair:
        found = machine.get(id)
        fields = [found[name] for name in ("content", "classification", "tags", "priority")]
        assert fields == ["Deploy on Fridays", "sensitive", ["ops"], 90]
        assert "Deploy on Tuesdays" in machine.history(id)
    (conflict,) = server("sync.status")["conflicts"]
    assert server("memory.get", **conflict)["content"] == "Deploy on Tuesdays"
    assert f"recall memory history {id}" in server.recall("doctor", check=False).stdout

    laptop("memory.edit", id=id, content="Deploy on any day", classification="normal")
    exchange(laptop, server)
    assert server("sync.status")["conflicts"] == []
    assert server.get(id)["classification"] == "normal"


@pytest.mark.parametrize("other", [{"content": "The port is 81", "key": "port"}, None])
def test_of_two_holders_of_a_key_or_a_text_the_older_is_superseded(pair, other):
    laptop, server = pair
    own = {"content": "The port is 80", "key": "port"} if other else {"content": "Tabs, always"}
    with server.offline():
        older, newer = laptop.add(**own), server.add(**(other or own))
    exchange(laptop, server, laptop)
    for machine in pair:
        assert [machine.get(id)["status"] for id in (older, newer)] == ["superseded", "active"]


def test_what_must_stay_never_reaches_the_place(pair, lasting_space):
    laptop, server = pair
    laptop.configure('[sync]\nleave_out = ["client-*"]')
    client = str(laptop.clone("client-bank"))
    laptop.add("QUIET fact of a project", cwd=client)
    record(laptop, "left-out", "QUIET session of a project", cwd=client)
    laptop.add("QUIET by its level", classification="local-only")
    laptop.add("Half [recalld:local-only]QUIET by a marker[/recalld:local-only]")
    record(laptop, "marked", "Open [recalld:local-only]QUIET span[/recalld:local-only] words")
    laptop("session.open", session="unretained")
    laptop("retention.set", session="unretained", retained=False)
    record(laptop, "unretained", "QUIET and never stored")
    raised = laptop.add("Public at first")
    exchange(laptop)
    laptop("memory.edit", id=raised, content="QUIET from now on", classification="local-only")
    exchange(laptop, server)
    assert lasting_space.holds("Public at first") and not lasting_space.holds("QUIET")
    assert not lasting_space.holds("client-bank")
    assert server.said("marked") == ["Open [withheld for privacy] words"]
    assert server.get(raised)["classification"] == "local-only"

    # The server has never seen the text that this would set free.
    server("memory.edit", id=raised, classification="normal")
    exchange(server, laptop)
    laptop.configure("")
    exchange(laptop, server)
    assert server.said("left-out") == ["QUIET session of a project"]
    assert not lasting_space.holds("QUIET from now on")


def test_wrong_settings_stop_every_exchange(pair):
    laptop, _ = pair
    laptop.configure('[sync]\nleave_out = "client-*"')
    assert laptop.problems() == ["settings"]
    laptop.configure("")


def test_the_place_and_the_stores_show_no_text_and_no_key(pair, lasting_space):
    laptop, _ = pair
    record(laptop, "printed", f"It printed {lasting_space.key}")
    exchange(laptop)
    contents = lasting_space.contents()
    for word in (b"laptop", b"printed", b"session"):
        assert not any(word in name.encode() + data for name, data in contents.items())
    (file,) = laptop.files_holding(lasting_space.key)
    assert (file.name, file.stat().st_mode & 0o777) == ("sync-keys.json", 0o600)


def test_with_no_news_nothing_is_read_and_a_rebuild_sends_nothing(pair, lasting_space):
    laptop, server = pair
    exchange(laptop, server, laptop, server)
    before, status = lasting_space.objects(), server("sync.status")
    assert server("sync.now")["bytes_received"] == status["bytes_received"]
    assert server.rebuild()("sync.now")["machines"] == status["machines"]
    assert lasting_space.objects() == before
