"""A transcript's lines, in bounded memory however long they are."""

import re
import string
from collections.abc import Iterator
from io import BufferedIOBase
from typing import BinaryIO, TypeVar

import msgspec

from recalld_protocol import limits, wire

T = TypeVar("T")

_CHUNK_BYTES = 256 * 1024
_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_LEFT_OUT = re.compile(r"\[(\d+) bytes of base64 left out\]")
_CONTROL = re.compile(rb"[\x00-\x1f]")
# A crash can leave zeros before the next line, and an editor a byte order mark.
_PADDING = b"\x00\xef\xbb\xbf \t\r\n"


class RawLine(msgspec.Struct, frozen=True):
    """`data` is None if the line is over the limit. `size` is its length in the file."""

    data: bytes | None
    size: int
    finished: bool


def read(file: BinaryIO | BufferedIOBase) -> Iterator[RawLine]:
    while first := file.readline(_CHUNK_BYTES):
        if first.endswith(b"\n"):
            yield RawLine(first.strip(_PADDING), len(first), True)
        else:
            yield _long_line(file, first)


def _long_line(file: BinaryIO | BufferedIOBase, chunk: bytes) -> RawLine:
    """Chunks of nothing but base64 lie inside one string, and all but the first can go."""
    kept, size, dropped, in_run, finished = bytearray(), 0, 0, False, False
    while chunk:
        size += len(chunk)
        base64 = len(chunk) == _CHUNK_BYTES and not chunk.translate(None, _BASE64)
        if base64 and in_run:
            dropped += len(chunk)
        elif len(kept) <= limits.TRANSCRIPT_LINE_BYTES_MAX:
            kept += b"[%d bytes of base64 left out]" % dropped + chunk if dropped else chunk
            dropped = 0
        in_run, finished = base64, chunk.endswith(b"\n")
        chunk = b"" if finished else file.readline(_CHUNK_BYTES)
    fits = len(kept) <= limits.TRANSCRIPT_LINE_BYTES_MAX
    return RawLine(bytes(kept).strip(_PADDING) if fits else None, size, finished)


def decoded_size(base64: str) -> int:
    """The size of the data that this text stood for before `read` shortened it."""
    left_out = _LEFT_OUT.search(base64)
    return (len(base64) + (int(left_out[1]) - len(left_out[0]) if left_out else 0)) * 3 // 4


def decode(decoder: "msgspec.json.Decoder[T]", data: bytes) -> T:
    """Decode a line, even with raw control characters or stray bytes in its strings."""
    try:
        return wire.decode_json(decoder, data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        escaped = _CONTROL.sub(lambda found: b"\\u%04x" % found[0][0], data)
        return wire.decode_json(decoder, escaped.decode(errors="replace").encode())
