"""What the blocking and the trio client share: encoding, decoding, and what may be retried."""

import os
import re
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from recalld_client.launch import Unavailable
from recalld_protocol import admin, limits, overrides, sessions, wire
from recalld_protocol.common import Params, Write, result_type
from recalld_protocol.errors import RecallError, Refusal

R = TypeVar("R")

ATTEMPTS = 4
# How long a client that may not start the daemon waits for it to come back.
RECONNECT_SECONDS = 10
TIMEOUT_SECONDS = 60
RECEIVE_BYTES = 256 * 1024
# The daemon bounds its own replies.
REPLY_BYTES_MAX = 2**31

_SURROGATE = re.compile("[\ud800-\udfff]")


class _Error(msgspec.Struct):
    message: str
    data: dict[str, Any] = {}


class Message(msgspec.Struct):
    """A reply, or with `method` a notification."""

    id: int | None = None
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: _Error | None = None
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw(b"null")


class _Notice(msgspec.Struct):
    request: int


_messages = msgspec.json.Decoder(Message)


class Dropped(Exception):
    """The connection ended before the reply came."""


def identified(params: Params[R]) -> Params[R]:
    """A write gets a request id, so that sending it again is harmless.

    A claim that ends with its connection gets none: after a reconnection it must be made anew.
    A session is opened with the overrides of this launch.
    """
    if isinstance(params, sessions.Open) and params.overrides is None:
        params = cast(Params[R], replace(params, overrides=overrides.of_this_process() or None))
    if isinstance(params, Write) and params.request_id is None and params.outlives_connection():
        return replace(params, request_id=os.urandom(16).hex())
    return params


def encode(id: int, params: Params[Any]) -> bytes:
    try:
        frame = wire.frame(id=id, method=params.method, params=params)
    except UnicodeEncodeError:
        frame = wire.frame(id=id, method=params.method, params=_repaired(params))
    if len(frame) > limits.FRAME_BYTES_MAX:
        raise wire.oversized()
    return frame


def decode(frame: bytes | Refusal) -> tuple[int | None, Message]:
    """A message and the request that it belongs to."""
    try:
        message = _messages.decode(frame if isinstance(frame, bytes) else b"")
        return msgspec.json.decode(
            message.params, type=_Notice
        ).request if message.method else message.id, message
    except (ValueError, RecursionError) as error:
        raise Unavailable(
            "The socket does not answer as recalld does.", "Run `recall restart`."
        ) from error


def outcome(params: Params[R], reply: Message) -> R:
    if reply.error:
        details = dict(reply.error.data)
        kind, hint = details.pop("kind", "internal"), details.pop("hint", "")
        if kind == "stopping":
            raise Dropped
        if kind == "unavailable":
            raise Unavailable(reply.error.message, hint)
        raise Refusal(kind, reply.error.message, hint, **details)
    try:
        result: R = msgspec.json.decode(reply.result, type=result_type(type(params)))
    except msgspec.ValidationError as error:
        message = f"The daemon's reply to {params.method} is not of this version: {error}."
        raise RecallError("version", message, "Run `recall restart`.") from error
    return result


def commit_of(notice: Message) -> admin.Commit:
    return msgspec.json.decode(notice.params, type=admin.CommitNotice).commit


def progress_of(notice: Message) -> sessions.ImportProgress:
    return msgspec.json.decode(notice.params, type=sessions.ImportProgress)


def allowance(params: Params[Any], timeout: float | None) -> float | None:
    """How long a reply may take, given what the request itself asks to wait."""
    if timeout is None or isinstance(params, sessions.Import):
        return None
    waits = getattr(params, "wait_ms", 0) or getattr(params, "timeout_ms", 0)
    return timeout + waits / 1000


def timed_out(params: Params[Any]) -> Unavailable:
    return Unavailable(
        f"The daemon did not answer {params.method} in time.",
        "Try again, and check `recall status`.",
    )


def gave_up() -> Unavailable:
    return Unavailable("The daemon keeps closing the connection.", "`recalld serve` shows why.")


class Holds:
    """The sessions that this client has open, to be opened again on a new connection."""

    def __init__(self) -> None:
        self.open: dict[str, sessions.Open] = {}

    def note(self, params: Params[Any]) -> None:
        if isinstance(params, sessions.Open) and params.ttl_ms is None:
            self.open[params.session] = replace(params, request_id=None, lease=None)
        elif isinstance(params, sessions.Event) and params.event == "quit":
            self.open.pop(params.session, None)


def _repaired(value: Any) -> Any:
    """Half a surrogate pair, as in a string cut mid-emoji, has no UTF-8 form."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list | tuple):
        return [_repaired(item) for item in value]
    if isinstance(value, dict):
        return {_repaired(name): _repaired(item) for name, item in value.items()}
    if isinstance(value, msgspec.Struct):
        return replace(value, **_repaired(msgspec.structs.asdict(value)))
    return value
