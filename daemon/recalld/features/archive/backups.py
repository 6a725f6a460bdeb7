"""A backup is a folder laid out like a store, without what can be derived."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from recalld.core.log import disk, lines, segments
from recalld.core.log.appender import Log
from recalld.core.log.blobs import Blobs
from recalld_protocol.paths import Paths

LABEL = "backup.json"


class Label(msgspec.Struct, kw_only=True):
    """It tells a whole backup from one that lost its end."""

    format: int
    seq: int
    at: datetime


def write(log: Log, through: int, paths: Paths, target: Path, check: Callable[[], None]) -> None:
    """The folder appears only once it is whole. `check` may raise to give up."""
    draft = Path(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name}."))
    try:
        copy = Paths(draft)
        disk.make_folder(Path(copy.log))
        disk.make_folder(Path(copy.blobs))
        for segment, commits in segments.each_with_commits(log.folder, 0, through):
            check()
            for line in commits:
                Blobs(Path(copy.blobs)).copy_from(log.blobs, line)
            disk.write_file(Path(copy.log, segment.name), b"".join(map(lines.encode, commits)))
        for own, copied in zip(users_files(paths), users_files(copy), strict=True):
            if own.is_file():
                disk.write_file(copied, own.read_bytes())
        label = Label(format=lines.FORMAT, seq=through, at=datetime.now(UTC))
        disk.write_file(draft / LABEL, msgspec.json.encode(label) + b"\n")
        disk.rename(draft, target)
    finally:
        disk.remove(draft)


def users_files(paths: Paths) -> list[Path]:
    return [Path(paths.rules), Path(paths.config), Path(paths.synonyms)]
