"""A start that has much to replay opens its socket first."""

import json
import signal
import subprocess

import pytest
import trio

from recalld.core.store.model import position_of
from recalld_client import Client, aio, rebuilding
from recalld_client.launch import Unavailable
from recalld_protocol import memory
from recalld_protocol.paths import Paths
from tests.support import hooks
from tests.support.daemon import eventually
from tests.support.rebuilds import HeldRebuild
from tests.support.samples import texts
from tests.support.transcripts import ClaudeCode, Codex


def rule(daemon, content, **more):
    return daemon("memory.add", content=content, kind="rule", **more)["id"]


def test_agents_get_the_rules_that_hold_and_no_others(daemon):
    shop, blog = daemon.root / "shop", daemon.root / "blog"
    shop.mkdir()
    blog.mkdir()
    rule(daemon, "Answer briefly.")
    rule(daemon, "Amounts are cents.", scope="project", cwd=str(shop))
    daemon("memory.add", content="The freeze is on.", kind="pin", scope="project", cwd=str(shop))
    rule(daemon, "Write British English.", scope="project", cwd=str(blog))
    rule(daemon, "The vault is in the shed.", classification="local-only")
    raised = rule(daemon, "The key is under the mat.", scope="project", cwd=str(shop))
    daemon("memory.edit", id=raised, classification="local-only")
    daemon("memory.delete", id=rule(daemon, "Indent with tabs."))
    rule(daemon, "Sign every commit.")
    purged = rule(daemon, "Deploy with the walrus.")
    file = daemon.home / "MEMORY.md"
    stale = file.read_text().splitlines(keepends=True)
    assert "walrus" in stale[-1]
    daemon("purge", memory=purged)
    held = HeldRebuild(daemon).stop()
    file.write_text("".join(each for each in stale if "Sign" not in each) + "- Never rebase.\n")
    held.start()

    def given(text):
        return sorted(line[2:] for line in text.splitlines() if line[:2] == "- " and len(line) < 55)

    wanted = ["Amounts are cents.", "Answer briefly.", "Never rebase.", "The freeze is on."]
    agent = ClaudeCode(daemon.user_home, str(shop))
    answer = hooks.start(daemon, agent)
    assert given(answer.context) == wanted
    assert "being rebuilt" in answer.warning
    assert not hooks.ask(daemon, agent, "Said meanwhile: walnut.").raw
    assert given(hooks.ask(daemon, Codex(daemon.user_home, str(shop)), "Hi.").context) == wanted

    report = {"harness": "x", "cwd": str(shop), "occasion": "start"}
    file.with_name("config.toml").write_text('[privacy]\nlocal_providers = ["near"]\n')
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "configuration reloaded" in daemon.stderr)
    local = daemon("agent.report", session="local", provider="near", **report)["standing"]
    assert "shed" in local and "under the mat" in local
    assert "recall_search" in daemon("tool.list", cwd=str(shop))["names"]

    held.release()
    daemon.settle()
    assert daemon("agent.report", session="later", provider="near", **report)["standing"] == local
    assert given(hooks.ask(daemon, agent, "And now?").context) == wanted
    assert texts(daemon("session.search", query="walnut")) == ["Said meanwhile: walnut."]


def test_status_answers_and_the_rest_waits(daemon):
    held = HeldRebuild(daemon).stop().start()
    status = daemon("status")
    assert status["backlog"] > 0 and status["rebuild"]["done"] < 1
    assert "% done" in daemon.recall("status").stdout
    checks = {each["check"]: each for each in daemon.json("doctor", check=False)["checks"]}
    assert checks["rebuild"]["state"] == "warn" and checks["daemon"]["state"] == "ok"
    assert "rebuilding" in daemon.recall("start").stderr
    call = {"name": "recall_search", "arguments": {"query": "heron"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    pipes = {"stdout": subprocess.PIPE, "env": daemon.environment, "text": True}
    with subprocess.Popen(["recall", "mcp"], stdin=subprocess.PIPE, **pipes) as bridge:
        print(json.dumps(request), file=bridge.stdin, flush=True)
        assert "being rebuilt" in bridge.stdout.readline()

    wire = daemon.connect()
    wire.send("memory.add", content="Sent meanwhile.")
    command = ["recall", "search", "heron", "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **pipes) as search:
        assert "% done" in search.stderr.readline()
        held.release()
        assert "heron" in texts(json.load(search.stdout))[0]
    assert daemon("memory.get", id=wire.result()["id"])["content"] == "Sent meanwhile."
    assert daemon("status")["rebuild"] is None
    assert not (daemon.home / "rebuild.json").exists()


def test_a_client_waits_only_while_it_advances(daemon):
    held, paths, now, seen = HeldRebuild(daemon).stop().start(), Paths(daemon.home), [0], []
    patience = rebuilding.Patience(paths, 60, seen.append, lambda: now[0])

    async def ask():
        async with aio.open_client(daemon.home, timeout=0.1) as client:
            await client.call(memory.Search(query="heron"))

    def while_it_stands_still():
        with Client(daemon.home, timeout=0.1) as client, pytest.raises(Unavailable, match="time"):
            client.call(memory.Search(query="heron"))
        with pytest.raises(Unavailable, match="time"):
            trio.run(ask)
        now[0] += 100
        assert patience.holds()
        now[0] += 100
        assert not patience.holds()

    held.release(meanwhile=while_it_stands_still)
    daemon.settle()
    assert patience.holds()
    assert seen[0].done < 1 and seen[1:] == [None]


def test_a_stop_loses_neither_its_work_nor_a_report(daemon):
    doomed = rule(daemon, "Deploy with the walrus.")
    held = HeldRebuild(daemon)
    daemon("purge", memory=doomed)
    held.stop().start()
    log = [each.read_bytes() for each in daemon.segments]
    agent = ClaudeCode(daemon.user_home)
    agent.prompt("Said meanwhile: walnut.")
    daemon("agent.report", session=agent.session, harness=agent.harness, transcript=str(agent.path))
    waiting = daemon.connect()
    waiting.send("status")
    waiting.send("memory.search", query="heron")
    waiting.result()

    def terminate():
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon._shared.lines.readline() == b""

    held.release(meanwhile=terminate)
    assert waiting.receive()["error"]["data"]["kind"] == "stopping"
    assert daemon.stop(0) == 0
    assert [each.read_bytes() for each in daemon.segments] == log
    assert 0 < position_of(daemon.home / "derived" / "index.db") < len(b"".join(log).splitlines())

    daemon.start().settle()
    assert daemon.stderr.count("rebuilding the read model") == 1
    assert texts(daemon("session.search", query="walnut")) == ["Said meanwhile: walnut."]
    assert daemon("session.search", query="heron")["hits"]


def test_those_who_wait_are_told_of_damage(daemon):
    held = HeldRebuild(daemon).stop().start()
    waiting = daemon.connect()
    waiting.send("status")
    waiting.send("memory.search", query="heron")
    waiting.result()
    held.release(b"not what was stored")
    assert f"{held.blob} is damaged" in waiting.receive()["error"]["message"]
    assert daemon.process.wait(60) == 65
    assert f"{held.blob} is damaged" in daemon.stderr
