"""MCP on stdin and stdout, in both of its forms: after a handshake, and with none.

Hosts start this with every session and some wait only a second, which the SDK takes to import.
Each request is handled on a thread of its own.
"""

import itertools
import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from recalld_protocol import __version__, tools, wire
from recalld_protocol.errors import Refusal

Json = dict[str, Any]
Id = int | str

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# In these, each request says who asks.
_STATELESS_VERSIONS = ("2026-07-28",)
_META = "io.modelcontextprotocol/"
_CACHEABLE = ("server/discover", "tools/list")
_SERVER = {"name": tools.MCP_SERVER, "version": __version__}
_OFFER = {"capabilities": {"tools": {"listChanged": False}}, "instructions": tools.MCP_INSTRUCTIONS}
_READ_BYTES = 65_536

_UNREADABLE, _NO_METHOD, _BAD_PARAMS, _INTERNAL, _BAD_VERSION = (
    -32700,
    -32601,
    -32602,
    -32603,
    -32022,
)


class _Message(Struct):
    id: Id | None = None
    method: str | None = None
    params: Json | None = None
    result: Any = None


class _Modes(Struct):
    form: Json | None = None
    url: Json | None = None


class _Capabilities(Struct):
    elicitation: _Modes | None = None


class _Program(Struct):
    name: str = ""


class _Greeting(Struct, rename="camel"):
    protocol_version: str = ""
    capabilities: _Capabilities = field(default_factory=_Capabilities)
    client_info: _Program = field(default_factory=_Program)


class _Failure(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class Request:
    """One that the host has sent. A `stateless` host cannot be sent a request in return."""

    def __init__(self, server: "Server", params: Json, greeting: _Greeting) -> None:
        self._server = server
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.cancelled = False
        self.params = params
        self.meta: Json = msgspec.convert(params.get("_meta") or {}, Json)
        self.stateless = f"{_META}protocolVersion" in self.meta
        if self.stateless:
            told = {name.removeprefix(_META): value for name, value in self.meta.items()}
            told["capabilities"] = told.get("clientCapabilities", {})
            greeting = msgspec.convert(told, _Greeting)
            if greeting.protocol_version not in _STATELESS_VERSIONS:
                versions = {
                    "requested": greeting.protocol_version,
                    "supported": _STATELESS_VERSIONS,
                }
                raise _Failure(_BAD_VERSION, "Unsupported protocol version", versions)
        self.host = greeting.client_info.name
        # A host that names no mode of elicitation means forms.
        modes = greeting.capabilities.elicitation
        self.shows_forms = modes is not None and (modes.form is not None or modes.url is None)

    def ask(self, method: str, params: Json) -> object:
        """The host's result. None if it fails, or has given up on this request."""
        self._server.ask(method, params, self._answers.put)
        answer = self._answers.get()
        return None if self.cancelled else answer

    def cancel(self) -> None:
        self.cancelled = True
        self._answers.put(None)


class Server:
    def __init__(self, handlers: Mapping[str, Callable[[Request], Json]]) -> None:
        self._handlers = {
            "initialize": self._initialize,
            "server/discover": lambda _: _OFFER | {"supportedVersions": _STATELESS_VERSIONS},
            "ping": lambda _: {},
            **handlers,
        }
        self._greeting = _Greeting()
        self._running: dict[Id, Request] = {}
        self._asked: dict[Id, Callable[[object], None]] = {}
        self._ids = itertools.count()
        self._writing = threading.Lock()

    def run(self) -> None:
        """Until the host closes stdin. What is still running then is abandoned."""
        reader = wire.FrameReader()
        while data := os.read(sys.stdin.fileno(), _READ_BYTES):
            for frame in reader.feed(data):
                self._receive(frame)

    def ask(self, method: str, params: Json, answered: Callable[[object], None]) -> None:
        self._asked[id := next(self._ids)] = answered
        self._send(id=id, method=method, params=params)

    def _receive(self, frame: bytes | Refusal) -> None:
        try:
            if isinstance(frame, Refusal):
                raise ValueError(frame.message)
            # Unlike msgspec, this takes a string that was cut in the middle of an emoji.
            message = msgspec.convert(json.loads(frame), _Message)
        except (ValueError, RecursionError) as error:
            return self._send(id=None, error=_Failure(_UNREADABLE, str(error)).error)
        params = message.params or {}
        if message.id is None:
            id = params.get("requestId")
            if message.method == "notifications/cancelled" and isinstance(id, Id):
                with suppress(KeyError):
                    self._running[id].cancel()
        elif message.method:
            self._begin(message.id, message.method, params)
        elif answered := self._asked.pop(message.id, None):
            answered(message.result)
        return None

    def _begin(self, id: Id, method: str, params: Json) -> None:
        try:
            if method not in self._handlers:
                raise _Failure(_NO_METHOD, "Method not found", method)
            request = self._running[id] = Request(self, params, self._greeting)
        except Exception as error:
            return self._send(id=id, error=_told(error))
        if method == "initialize":
            # The requests that follow depend on it.
            return self._handle(id, method, request)
        return threading.Thread(
            target=self._handle, args=(id, method, request), daemon=True
        ).start()

    def _handle(self, id: Id, method: str, request: Request) -> None:
        try:
            result = self._handlers[method](request)
            reply = {"result": _stateless(method, result) if request.stateless else result}
        except Exception as error:
            reply = {"error": _told(error)}
        self._running.pop(id, None)
        if not request.cancelled:
            self._send(id=id, **reply)

    def _initialize(self, request: Request) -> Json:
        self._greeting = msgspec.convert(request.params, _Greeting)
        asked = self._greeting.protocol_version
        version = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
        return _OFFER | {"protocolVersion": version, "serverInfo": _SERVER}

    def _send(self, **fields: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":"))
        with self._writing, suppress(BrokenPipeError):
            print(line, flush=True)


def _stateless(method: str, result: Json) -> Json:
    caching = {"cacheScope": "private", "ttlMs": 0} if method in _CACHEABLE else {}
    return {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}} | caching | result


def _told(error: Exception) -> Json:
    if isinstance(error, _Failure):
        return error.error
    if isinstance(error, msgspec.ValidationError):
        return _Failure(_BAD_PARAMS, str(error)).error
    traceback.print_exception(error)
    return _Failure(_INTERNAL, "Internal error").error
