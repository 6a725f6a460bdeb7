"""Runs conformance commands through the Python client that the argument names: blocking or trio."""

import json
import sys
import traceback
from contextlib import contextmanager

import msgspec
import trio

from recalld_client import Client
from recalld_client.aio import open_client
from recalld_protocol.errors import RecallError
from recalld_protocol.schema import METHODS


@contextmanager
def answering(command):
    reply = {"id": command["id"], "result": None, "progress": []}
    try:
        yield reply
    except RecallError as error:
        reply["error"] = vars(error)
    except Exception:
        reply["error"] = {"kind": "crash", "message": traceback.format_exc()}
    print(json.dumps(msgspec.to_builtins(reply)), flush=True)


def options(command):
    timeout = command["timeout_ms"] / 1000
    return {"home": command.get("home"), "autostart": command["autostart"], "timeout": timeout}


def typed(command):
    return msgspec.convert(command["params"], METHODS[command["method"]])


def drive_blocking():
    clients, subscriptions = {}, {}
    for command in map(json.loads, sys.stdin):
        name = command["client"]
        with answering(command) as reply:
            match command["op"]:
                case "connect":
                    clients[name] = Client(**options(command))
                case "call":
                    reply["result"] = clients[name].call(typed(command), reply["progress"].append)
                case "subscribe":
                    subscriptions[name] = clients[name].subscribe(command.get("after"))
                case "next":
                    reply["result"] = next(subscriptions[name])
                case "close":
                    clients.pop(name).close()


class TrioDriver:
    def __init__(self):
        self._clients, self._subscriptions, self._scopes = {}, {}, {}

    async def run(self):
        async with trio.open_nursery() as self._nursery:
            async for line in trio.wrap_file(sys.stdin):
                self._nursery.start_soon(self._perform, json.loads(line))
            self._nursery.cancel_scope.cancel()

    async def _perform(self, command):
        name = command["client"]
        with answering(command) as reply:
            match command["op"]:
                case "connect":
                    self._clients[name] = await self._enter(name, open_client(**options(command)))
                case "call":
                    reply["result"] = await self._call(command, reply["progress"].append)
                case "cancel":
                    self._scopes[command["target"]][0].cancel()
                case "subscribe":
                    subscribing = self._clients[name].subscribe(command.get("after"))
                    self._subscriptions[name] = await self._enter(name, subscribing)
                case "next":
                    reply["result"] = await anext(self._subscriptions[name])
                case "close":
                    for scope in self._scopes.pop(name):
                        scope.cancel()

    async def _call(self, command, progress):
        with self._scope(command["id"]):
            return await self._clients[command["client"]].call(typed(command), progress)
        raise RecallError("cancelled", "", "")

    async def _enter(self, name, manager):
        """The manager's value, which lasts until the client `name` is closed."""

        async def hold(task_status):
            with self._scope(name):
                async with manager as value:
                    task_status.started(value)
                    await trio.sleep_forever()

        return await self._nursery.start(hold)

    def _scope(self, owner):
        self._scopes.setdefault(owner, []).append(scope := trio.CancelScope())
        return scope


if __name__ == "__main__":
    if sys.argv[1] == "trio":
        trio.run(TrioDriver().run)
    else:
        drive_blocking()
