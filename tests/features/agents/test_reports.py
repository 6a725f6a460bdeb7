"""What a report costs, counted in a daemon that runs within the test."""

import json
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

from recalld import app
from recalld.core import runtime
from recalld.core.config import Config
from recalld.core.store import lock
from recalld.core.store.store import Store
from recalld.core.store.writer import Writer
from recalld_protocol.paths import Paths
from tests.support.samples import repository


class Counted:
    """A client that counts the snapshots and writer passes of its own requests."""

    def __init__(self, store, stream):
        self.used, self._stream = Counter(), stream
        for name, owner in (("read", store), ("submit", store._batcher)):
            setattr(owner, name, self._counting(name, getattr(owner, name)))

    def _counting(self, name, function):
        def counted(*arguments, **options):
            # The services' background tasks are named after their `run`.
            self.used[name] += "features" not in trio.lowlevel.current_task().name
            return function(*arguments, **options)

        return counted

    async def __call__(self, method, **params):
        self.used.clear()
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        await self._stream.send_all(json.dumps(request).encode() + b"\n")
        reply = b""
        while not reply.endswith(b"\n"):
            reply += await self._stream.receive_some()
        return json.loads(reply)["result"]


@asynccontextmanager
async def running(places):
    config = Config(Path(places.config), app.SECTIONS, {"RECALLD_EMBEDDING": "off"})
    with lock.exclusive(places) as held:
        store = Store(Writer(places, app.CATALOG, held))
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(runtime.run, app.FEATURES, places, config, store)
                while not await trio.Path(places.socket).exists():  # noqa: ASYNC110
                    await trio.sleep(0.01)
                async with await trio.open_unix_socket(places.socket) as stream:
                    yield Counted(store, stream)
                nursery.cancel_scope.cancel()
        finally:
            store.close(seal=False)


@pytest.fixture
def places(stopped, monkeypatch):
    for name, value in stopped.environment.items():
        monkeypatch.setenv(name, value)
    return Paths()


def test_a_report_takes_one_snapshot_and_writes_only_what_it_gives(stopped, places):
    cwd = str(repository(stopped.root / "lark"))
    agent = {"session": "s", "harness": "codex", "cwd": cwd, "overrides": {}}
    edit = {"tool": "Edit", "arguments": {"file_path": "a.py"}}
    failure = {"tool": "Bash", "arguments": {"command": "make"}, "output": "error: no gannet.h"}

    async def scenario():
        async with running(places) as client:
            await client("agent.report", **agent, occasion="start")
            for report in (
                {"occasion": "activity"},
                {"occasion": "tool", **edit},
                {"occasion": "result", **failure},
                {"occasion": "prompt", "prompt": "why do refunds retry twice?"},
            ):
                assert not (await client("agent.report", **agent, **report))["text"]
                assert client.used == Counter(read=1), report

            await client("memory.add", content="use pnpm", kind="rule")
            await client("memory.add", content="refunds retry twice because the gateway drops one")
            given = await client("agent.report", **agent, **report)
            assert "use pnpm" in given["text"] and "the gateway drops" in given["text"]
            assert client.used == Counter(read=1, submit=1)

            await client("agent.report", **agent | {"overrides": {"RECALLD_RETAIN": "off"}})
            assert client.used["submit"] == 1

    trio.run(scenario)
