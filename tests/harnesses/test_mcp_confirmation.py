"""The real Claude Code and Codex put `recall mcp`'s questions to their user, and only to them."""

import json

import pytest

from tests.harnesses.dialects import Call
from tests.harnesses.processes import CodexServer, Dialogue
from tests.support.daemon import BIN

RULE = {"content": "indent with tabs", "kind": "rule"}
CALLS = {
    "claude-code": Call("mcp__recalld__recall_remember", RULE),
    "codex": Call("recall_remember", RULE, namespace="mcp__recalld"),
}
YES = {"action": "accept", "content": {"allow": True}}


class AgreeingToCodex(CodexServer):
    def on_event(self, event):
        if event.get("method") == "mcpServer/elicitation/request":
            assert RULE["content"] in event["params"]["message"]
            self.send({"id": event["id"], "result": YES})


class AgreeingToClaude(Dialogue):
    def on_event(self, event):
        if event["type"] == "control_request":
            assert RULE["content"] in event["request"]["message"]
            answer = {"subtype": "success", "request_id": event["request_id"], "response": YES}
            self.send({"type": "control_response", "response": answer})


@pytest.fixture
def host(rig):
    """With the MCP server alone, and its tools allowed."""
    rig.daemon.start()
    server = {"command": str(BIN / "recall"), "args": ["mcp"]}
    (rig.home / ".claude.json").write_text(json.dumps({"mcpServers": {"recalld": server}}))
    (rig.claude.folder / "settings.json").write_text('{"permissions": {"allow": ["mcp__recalld"]}}')
    with open(rig.codex.folder / "config.toml", "a") as config:
        config.write(
            f'[mcp_servers.recalld]\ncommand = "{BIN}/recall"\nargs = ["mcp"]\nrequired = true\n'
            'env_vars = ["RECALLD_HOME"]\ndefault_tools_approval_mode = "approve"\n'
        )
    return rig


def rules(rig):
    return [
        rule["content"] for rule in rig.daemon("memory.standing", cwd=str(rig.project))["rules"]
    ]


@pytest.mark.parametrize("name", CALLS)
def test_an_unattended_run_gets_no_rule(host, name):
    run = host.harnesses[name].run("Make it a rule.", CALLS[name])
    assert "needs the user's confirmation" in run.requests[-1]
    assert rules(host) == []


def test_codex_asks_its_user(host):
    codex = host.codex.launch(AgreeingToCodex, ["app-server"], [CALLS["codex"]])
    thread = codex.call("thread/start", approvalPolicy="on-request")["thread"]["id"]
    codex.call("turn/start", threadId=thread, input=[{"type": "text", "text": "Make it a rule."}])
    codex.until(method="turn/completed")
    assert "Saved as rule" in codex.requests[-1]
    assert rules(host) == [RULE["content"]]
    assert [agent["session"] for agent in host.daemon("agent.list")["agents"]] == [thread]


def test_claude_code_asks_its_user(host):
    streaming = [
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
    ]
    claude = host.claude.launch(AgreeingToClaude, streaming, [CALLS["claude-code"]])
    claude.send({"type": "user", "message": {"role": "user", "content": "Make it a rule."}})
    session = claude.until(type="result")["session_id"]
    assert "Saved as rule" in claude.requests[-1]
    assert rules(host) == [RULE["content"]]
    assert [agent["session"] for agent in host.daemon("agent.list")["agents"]] == [session]
