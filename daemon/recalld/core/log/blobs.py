"""Large events, compressed and named by the SHA-256 of their JSON."""

import hashlib
from pathlib import Path

import msgspec

from recalld.core.log import disk
from recalld.core.log.errors import Damaged
from recalld.core.log.lines import Line
from recalld_protocol.compression import zstd

INLINE_BYTES_MAX = 16 * 1024


class _Stub(msgspec.Struct):
    """What stands in the log for a large event."""

    type: str
    blob: str | None = None


_stubs = msgspec.json.Decoder(_Stub)


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stow(self, event: msgspec.Raw) -> msgspec.Raw:
        """A small event as it is, or a stub for a large one, once its blob is durable."""
        if len(event) <= INLINE_BYTES_MAX:
            return event
        digest = hashlib.sha256(event).hexdigest()
        disk.write_file(self.path(digest), zstd.compress(bytes(event), 3))
        return msgspec.Raw(msgspec.json.encode(_Stub(_stubs.decode(event).type, digest)))

    def fetch(self, event: msgspec.Raw) -> msgspec.Raw:
        """The whole event, whether or not `event` is a stub."""
        digest = _stubs.decode(event).blob
        if digest is None:
            return event
        path = self.path(digest)
        try:
            content = zstd.decompress(path.read_bytes())
        except FileNotFoundError:
            raise Damaged(path, 0, "the blob is missing") from None
        except zstd.ZstdError:
            raise Damaged(path, 0, "the blob does not decompress") from None
        if hashlib.sha256(content).hexdigest() != digest:
            raise Damaged(path, 0, "the blob does not match its hash")
        return msgspec.Raw(content)

    def copy_from(self, source: "Blobs", line: Line) -> None:
        """Copy the line's blobs, checking each."""
        for event in line.events:
            if digest := _stubs.decode(event).blob:
                source.fetch(event)
                disk.write_file(self.path(digest), source.path(digest).read_bytes())

    @staticmethod
    def type_of(event: msgspec.Raw) -> str:
        return _stubs.decode(event).type

    def named_by(self, line: Line) -> list[Path]:
        return [self.path(digest) for event in line.events if (digest := _stubs.decode(event).blob)]

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.zst"
