"""`recall mcp`, driven by the SDK's client and by bare JSON lines."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, types

from recalld_protocol.tools import TOOLS
from tests.support.daemon import BIN, eventually
from tests.support.samples import outside_data, repository

OFFERED = [name for name in TOOLS if name != "recall_artifact"]
RULE = {"content": "indent with tabs", "kind": "rule"}


class Host:
    """A host that cannot ask its user anything."""

    def __init__(self, daemon, cwd, environment):
        self.process = subprocess.Popen(
            [BIN / "recall", "mcp"],
            cwd=cwd,
            env={**daemon.environment, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.send({"id": 1, "method": method, "params": params})
        return self.receive()["result"]

    def greet(self, **capabilities):
        about = {"name": "test", "version": "1"}
        self.ask(
            "initialize", protocolVersion="2025-06-18", capabilities=capabilities, clientInfo=about
        )
        self.send({"method": "notifications/initialized"})
        return self

    def names(self):
        return [tool["name"] for tool in self.ask("tools/list")["tools"]]

    def __call__(self, tool, *, fails=False, meta=None, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        assert result["isError"] == fails, result
        return result["content"][0]["text"]

    def hang_up(self):
        self.process.stdin.close()
        return self.process.wait(60)


@pytest.fixture
def project(stopped):
    return repository(stopped.root / "shop")


@pytest.fixture
def launch(stopped, project):
    hosts = []

    def launch(**environment):
        hosts.append(Host(stopped, project, environment))
        return hosts[-1]

    yield launch
    for host in hosts:
        with host.process:
            host.process.kill()


def claims(daemon):
    agents = daemon("agent.list")["agents"]
    return {claim["subject"]: agent["session"] for agent in agents for claim in agent["claims"]}


def rules(daemon, project):
    return [rule["content"] for rule in daemon("memory.standing", cwd=str(project))["rules"]]


def test_two_bridges_lose_nothing_and_outlive_a_restart(daemon, launch):
    left, right = launch(), launch()
    hosts = {"left": left.greet(), "right": right.greet()}
    notes = [(side, f"{side}-{number}") for number in range(1, 31) for side in hosts]
    for side, note in notes:
        hosts[side]("recall_remember", content=note)
        other = right if side == "left" else left
        assert f"> {note}\n" in other("recall_search", query=note, limit=1)
    daemon.restart()
    for host in hosts.values():
        listed = "".join(host("recall_search", limit=30, offset=offset) for offset in (0, 30))
        assert all(f"> {note}\n" in listed for _, note in notes)


def test_a_bridge_ends_with_its_host_and_takes_its_claims_along(daemon, launch):
    def open_sockets():
        folder = f"/proc/{daemon.process.pid}/fd"
        links = (os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder))
        return sum("socket:" in link for link in links)

    before = open_sockets()
    closed, killed = launch(), launch()
    closed.greet(elicitation={})("recall_search", query="anything")
    assert daemon("session.list")["sessions"] == []
    closed("recall_claim", action="claim", file="a.py")
    killed.greet()("recall_claim", action="claim", file="b.py")
    killed("recall_claim", action="claim", file="a.py", fails=True)
    assert len(set(claims(daemon).values())) == 2

    # It ends even while it waits for the user.
    call = {"name": "recall_remember", "arguments": RULE}
    closed.send({"id": 2, "method": "tools/call", "params": call})
    assert closed.receive()["method"] == "elicitation/create"
    assert closed.hang_up() == 0
    killed.process.kill()
    eventually(lambda: not daemon("lease.list")["leases"] and open_sockets() == before)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_claims_outlive_restarts_and_end_with_their_bridge(daemon, launch, end):
    idle, gone, rival = hosts = [launch() for _ in range(3)]
    for host, file in zip(hosts, ("idle.py", "gone.py", "rival.py"), strict=True):
        host.greet()("recall_claim", action="claim", file=file)
    before = claims(daemon)
    for _ in range(2):
        getattr(daemon, end)()
        gone.process.kill()
        gone.process.wait()
        daemon.start()
        assert "is claimed" in rival("recall_claim", action="claim", file="idle.py", fails=True)
    rival("recall_claim", action="claim", file="gone.py")
    assert claims(daemon) == {**before, "gone.py": before["rival.py"]}
    assert "lost" not in rival("recall_search", query="anything")

    idle.process.kill()
    eventually(lambda: set(claims(daemon)) == {"gone.py", "rival.py"})
    rival("recall_claim", action="claim", file="idle.py")


def test_a_model_is_told_once_of_a_claim_that_it_lost(daemon, launch):
    host = launch().greet()
    for file in ("kept.py", "released.py", "taken.py"):
        host("recall_claim", action="claim", file=file)
    assert host("recall_claim", action="release", file="released.py") == "Released."
    daemon("claim.release", session=claims(daemon)["taken.py"], file="taken.py")
    told = host("recall_search", query="anything")
    assert told.startswith("This session lost its claim on the file taken.py. ")
    assert "Nothing was found" in told
    assert "lost" not in host("recall_search", query="anything")


def test_without_a_daemon_tools_are_listed_and_calls_say_why_they_fail(stopped, launch):
    host = launch(RECALLD_AUTOSTART="off").greet()
    assert host.names() == OFFERED
    assert "recall start" in host("recall_search", query="x", fails=True)
    stopped.start()
    assert "Nothing was found" in host("recall_search", query="x")


def test_a_launch_sets_its_own_session_and_not_the_daemon_it_starts(stopped, launch):
    host = launch(RECALLD_TOOLS_DISABLED="recall_forget", RECALLD_RETAIN="off").greet()
    assert "Retention is off, by the environment" in host("recall_session")
    assert set(OFFERED) - set(host.names()) == {"recall_forget"}
    assert "switched off" in host("recall_forget", id="m_0", fails=True)
    assert stopped("tool.list")["names"] == list(TOOLS)
    assert stopped("retention.get")["retained"]


def test_the_session_is_the_thread_then_the_reporting_agent_then_the_variable(
    daemon, launch, project
):
    host = launch(CLAUDE_CODE_SESSION_ID="at-launch").greet()
    host("recall_claim", action="claim", task="one")

    # This process plays the harness: the bridge is its child, and so is this hook.
    hook = (
        "import os, sys; from recalld_client import Client; from recalld_protocol import agents;"
        "Client().call(agents.Report(session='after-clear', harness=sys.argv[1], cwd=os.getcwd()))"
    )
    daemon.run(sys.executable, "-c", hook, Path("/proc/self/comm").read_text().strip(), cwd=project)
    host("recall_claim", action="claim", task="two")
    host("recall_claim", action="claim", task="three", meta={"threadId": "thread"})
    assert claims(daemon) == {"one": "at-launch", "two": "after-clear", "three": "thread"}

    assert host.hang_up() == 0
    eventually(lambda: claims(daemon) == {"two": "after-clear"})


def test_a_bridge_without_overrides_keeps_those_of_the_hooks(daemon, launch, project):
    hook = daemon.connect()
    hook("session.open", session="t", cwd=str(project), overrides={"RECALLD_RETAIN": "off"})
    hook.close()
    eventually(lambda: not daemon("agent.list")["agents"])
    assert "Retention is off" in launch().greet()("recall_session", meta={"threadId": "t"})


def test_a_host_that_cannot_ask_gets_no_rule(daemon, launch, project):
    mute, links_only, failing = launch(), launch(), launch()
    for host in (mute.greet(), links_only.greet(elicitation={"url": {}})):
        assert "confirmation" in host("recall_remember", **RULE, fails=True)

    call = {"name": "recall_remember", "arguments": RULE}
    failing.greet(elicitation={}).send({"id": 2, "method": "tools/call", "params": call})
    failing.send({"id": failing.receive()["id"], "error": {"code": -32603, "message": "no UI"}})
    assert failing.receive()["result"]["isError"]
    assert rules(daemon, project) == []


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_user_confirms_through_the_host(daemon, project, mode):
    questions, answers = [], []

    async def ask_the_user(_context, params):
        questions.append(params.message)
        action, content, *meanwhile = answers.pop(0)
        for happening in meanwhile:
            happening()
        return types.ElicitResult(action=action, content=content)

    bridge = StdioServerParameters(
        command=str(BIN / "recall"), args=["mcp"], env=daemon.environment, cwd=project
    )
    async with Client(bridge, mode=mode, elicitation_callback=ask_the_user) as client:
        listed = (await client.list_tools()).tools
        assert {tool.name for tool in listed if tool.annotations.read_only_hint} == {
            "recall_reflect",
            "recall_search",
            "recall_sessions",
        }
        # Codex can accept on the user's behalf, and then fills in nothing.
        for no in (
            ("decline", None),
            ("cancel", None),
            ("accept", {}),
            ("accept", {"allow": False}),
        ):
            answers.append(no)
            assert (await client.call_tool("recall_remember", RULE)).is_error
        assert rules(daemon, project) == []

        answers.append(("accept", {"allow": True}))
        assert not (await client.call_tool("recall_remember", RULE)).is_error
        assert len(questions) == 5 and "indent with tabs" in questions[-1]

        (rule,) = daemon("memory.standing", cwd=str(project))["rules"]

        def reword():
            daemon("memory.edit", id=rule["id"], content="never push to main")

        answers += [("accept", {"allow": True}, reword), ("decline", None)]
        assert (await client.call_tool("recall_forget", {"id": rule["id"]})).is_error
        assert "never push to main" in questions[-1]
        assert rules(daemon, project) == ["never push to main"]


@pytest.mark.parametrize("harness", ["claude-code", "codex", "pi"])
def test_what_the_harnesses_really_send(stopped, launch, project, harness):
    captured = outside_data(f"captures/{harness}/mcp-requests.jsonl").read_text()
    requests = [json.loads(line) for line in captured.splitlines()]
    stopped.start()("memory.add", content="prices are in cents", cwd=str(project))
    # They were captured with a server that refused discovery. After ours there is no handshake.
    if requests[0]["method"] == "server/discover":
        discovering = launch()
        discovering.send(requests.pop(0))
        assert "tools" in discovering.receive()["result"]["capabilities"]

    host, results = launch(), {}
    requests[-1]["params"]["name"] = "recall_search"
    for request in requests:
        host.send(request)
        if "id" in request:
            results[request["method"]] = host.receive()["result"]
    assert [tool["name"] for tool in results["tools/list"]["tools"]] == OFFERED
    assert "prices are in cents" in results["tools/call"]["content"][0]["text"]
    thread = requests[-1]["params"]["_meta"].get("threadId")
    assert [each["session"] for each in stopped("agent.list")["agents"]] == [thread] * bool(thread)


def test_bad_lines_get_errors_and_the_next_call_is_answered(daemon, launch):
    host = launch().greet()
    for line in (b"{not json", b"[]", b"\xff", b"[" * 100_000):
        host.process.stdin.write(line + b"\n")
        host.process.stdin.flush()
        assert host.receive()["error"]["code"] == -32700
    future = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2031-01-01"}}
    for method, params, code in (
        ("prompts/list", {}, -32601),
        ("tools/call", {"arguments": {}}, -32602),
        ("tools/call", {"name": "recall_search", "_meta": 3}, -32602),
        ("server/discover", future, -32022),
    ):
        host.send({"id": method, "method": method, "params": params})
        reply = host.receive()
        assert (reply["id"], reply["error"]["code"]) == (method, code)
    host("recall_remember", content="the label printer is cut off here \ud83d")
    assert "label printer" in host("recall_search", query="printer")


def test_a_question_holds_up_no_call_and_a_cancelled_one_changes_nothing(daemon, launch, project):
    host = launch().greet(elicitation={})
    call = {"name": "recall_remember", "arguments": RULE}
    host.send({"id": 2, "method": "tools/call", "params": call})
    question = host.receive()
    host("recall_remember", content="prices are in cents")
    host.send({"method": "notifications/cancelled", "params": {"requestId": 2}})
    host.send({"id": question["id"], "result": {"action": "accept", "content": {"allow": True}}})
    assert "prices are in cents" in host("recall_search", query="prices")
    assert host.hang_up() == 0 and host.process.stdout.read() == b""
    assert rules(daemon, project) == []


def test_the_server_loads_nothing_that_is_slow_to_import():
    slow = "{'mcp', 'trio', 'cyclopts', 'rich'} & set(sys.modules)"
    check = f"import sys, recalld_cli.bridge.server; sys.exit(str({slow} or '') or 0)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_cursors_tools_work_in_its_workspace_wherever_it_starts_them(daemon, launch):
    till = repository(daemon.root / "till")
    launch(WORKSPACE_FOLDER_PATHS=f"{till},/srv/other").greet()("recall_remember", content="Grey.")
    assert daemon("memory.search", query="grey", cwd=str(till))["hits"]


def test_clines_hook_tells_the_tools_whose_call_it_is(daemon, launch):
    till, about = repository(daemon.root / "till"), {"name": "@cline/core", "version": "0"}
    daemon("session.open", session="in-hub", harness="cline", cwd=str(till))
    call = {"name": "recalld__recall_claim", "input": {"action": "claim", "file": "cart.py"}}
    sent = {"hookName": "tool_call", "sessionContext": {"rootSessionId": "in-hub"}}
    printed = daemon.recall("hook", "cline", input=json.dumps({**sent, "tool_call": call})).stdout
    host = launch()
    host.ask("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=about)
    host("recall_claim", **json.loads(printed)["overrideInput"])
    assert claims(daemon) == {"cart.py": "in-hub"}
