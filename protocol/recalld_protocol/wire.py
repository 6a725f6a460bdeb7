"""JSON-RPC 2.0 framing: one message per line."""

import re
from typing import Any, TypeVar

import msgspec

from recalld_protocol import limits
from recalld_protocol.errors import Refusal

T = TypeVar("T")
RequestId = int | float | str | None

# A whole escape is consumed at a time, so the second half of `\\` never starts one.
_ESCAPE = re.compile(
    rb"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    rb"|(u[dD][89a-fA-F][0-9a-fA-F]{2})|\\)"
)


def decode_json(decoder: "msgspec.json.Decoder[T]", data: bytes) -> T:
    """Decode JSON, reading half a surrogate pair (a string cut mid-emoji) as U+FFFD."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder.decode(_ESCAPE.sub(lambda m: rb"\ufffd" if m[1] else m[0], data))


def frame(**fields: Any) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **fields}) + b"\n"


class FrameReader:
    """Splits a byte stream into lines, never holding more than `limit` bytes of one.

    An oversized line is reported as soon as it passes the limit, and the rest of it is dropped.
    """

    def __init__(self, limit: int = limits.FRAME_BYTES_MAX) -> None:
        self._limit = limit
        self._partial = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes | Refusal]:
        frames: list[bytes | Refusal] = []
        pieces = data.split(b"\n")
        for index, piece in enumerate(pieces, start=1):
            if not self._dropping:
                self._partial += piece
            if len(self._partial) > self._limit:
                frames.append(oversized(self._limit))
                self._partial.clear()
                self._dropping = True
            if index < len(pieces):
                if self._partial and not self._partial.isspace():
                    frames.append(bytes(self._partial))
                self._partial.clear()
                self._dropping = False
        return frames


def oversized(limit: int = limits.FRAME_BYTES_MAX) -> Refusal:
    return Refusal(
        "limit",
        f"The frame is too large: the limit is {limit} bytes.",
        "Send less in each request.",
    )


def too_deep() -> Refusal:
    return Refusal(
        "limit",
        f"The frame is nested too deeply: the limit is {limits.NESTING_DEPTH_MAX} levels.",
        "Flatten the value, or send it as a string.",
    )
