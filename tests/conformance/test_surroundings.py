"""What the TypeScript and Go clients do with their process and its environment."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.conformance.driver import Driver
from tests.support import toolchains

thin_clients = pytest.mark.parametrize("client", ["typescript", "go"])


def status(command, environment, **options):
    with Driver(command, environment) as driver:
        driver("connect", client="main", **{"autostart": False, "timeout_ms": 20_000, **options})
        return driver.reply(driver.send("call", client="main", method="status", params={}))


@thin_clients
@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, ".local/share/recalld"),
        ({"XDG_DATA_HOME": "{home}/data"}, "data/recalld"),
        ({"XDG_DATA_HOME": "relative", "RECALLD_HOME": ""}, ".local/share/recalld"),
        ({"XDG_DATA_HOME": "{home}/data", "RECALLD_HOME": "~/own"}, "own"),
    ],
)
def test_socket_is_found(client, variables, folder, driver_command, shared_daemon):
    with tempfile.TemporaryDirectory(dir=shared_daemon.root) as home:
        Path(home, folder).mkdir(parents=True)
        Path(home, folder, "recalld.sock").symlink_to(shared_daemon.socket)
        environment = {name: value.format(home=home) for name, value in variables.items()}
        reply = status(driver_command(client), {"HOME": home, **environment})
    assert reply["result"]["pid"] == shared_daemon.process.pid


@thin_clients
def test_long_socket_path_is_explained(client, driver_command, stopped):
    home = str(stopped.root / ("x" * 100))
    reply = status(driver_command(client), stopped.environment, home=home)
    assert "too long" in reply["error"]["message"]


@thin_clients
@pytest.mark.parametrize(
    ("autostart", "said"), [("", "no room in {home}"), ("off", "No daemon is listening")]
)
def test_failed_start_is_explained(client, autostart, said, driver_command, stopped):
    recall, home = stopped.root / "recall", str(stopped.root / "other")
    recall.write_text('#!/bin/sh\necho "no room in $RECALLD_HOME" >&2\nexit 1\n')
    recall.chmod(0o700)
    environment = {**stopped.environment, "PATH": str(stopped.root), "RECALLD_AUTOSTART": autostart}
    error = status(driver_command(client), environment, home=home, autostart=True)["error"]
    assert error["kind"] == "unavailable"
    assert said.format(home=home) in error["message"]


def run_typescript(daemon, body, **variables):
    index = (toolchains.ROOT / "clients/typescript/src/index.ts").as_uri()
    script = f'import {{ Client }} from "{index}";\n{body}'
    node = toolchains.node("Testing the TypeScript client")
    command = [node, "--input-type=module", "--eval", script]
    environment = {**daemon.environment, **variables}
    return subprocess.check_output(command, env=environment, text=True, timeout=30).split()


def test_node_lives_only_while_a_caller_waits(shared_daemon):
    body = """
        const client = new Client();
        const commits = await client.subscribe();
        await client.call("lease.acquire", { name: "idle", ttl_ms: 300 });
        await commits.next();
        await client.call("lease.acquire", { name: "on", ttl_ms: 9000 }, { timeoutMs: Infinity });
        await commits.next();
        await commits.next();
        console.log("done");
    """
    assert run_typescript(shared_daemon, body) == ["done"]


def test_node_call_timeout_covers_a_start_that_hangs(stopped):
    body = """
        const client = new Client({ start: () => new Promise(() => console.log("starting")) });
        await client.call("status", {}, { timeoutMs: 200 }).catch((e) => console.log(e.kind));
    """
    assert run_typescript(stopped, body) == ["starting", "unavailable"]


def test_node_takes_a_reset_while_connecting_for_an_absent_daemon(stopped, shared_daemon):
    body = """
        import { symlinkSync } from "node:fs";
        import { createServer } from "node:net";
        const [path, running] = process.env.SOCKETS.split(":");
        const leaving = createServer().listen(path);
        const status = new Client({ start: () => symlinkSync(running, path) }).call("status");
        leaving.close();
        console.log((await status).pid);
    """
    stopped.home.mkdir(exist_ok=True)
    said = run_typescript(stopped, body, SOCKETS=f"{stopped.socket}:{shared_daemon.socket}")
    assert said == [str(shared_daemon.process.pid)]


def test_node_calls_keep_their_order(shared_daemon):
    body = """
        const client = new Client();
        const add = (n) => client.call("lease.acquire", { name: `order${n}`, ttl_ms: 60000 });
        const grants = await Promise.all(Array.from({ length: 20 }, (_, n) => add(n)));
        console.log(grants.map((grant) => grant.token).join(" "));
    """
    tokens = [int(token) for token in run_typescript(shared_daemon, body)]
    assert len(tokens) == 20
    assert tokens == sorted(tokens)
