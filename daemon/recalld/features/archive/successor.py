"""A new log for a stopped store. It is built beside the old one, which is kept.

One exchange of folders puts it in force, so a crash leaves the old log or the new.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.log import disk, lines, segments
from recalld.core.log.appender import SEGMENT_BYTES, Log
from recalld.core.log.lines import Line
from recalld.core.store import sql
from recalld.core.store.events import Catalog
from recalld.core.store.model import FILE, ReadModel
from recalld.features.leases import queries as leases
from recalld.features.leases.events import Ended
from recalld_protocol.paths import Paths

# No store commits this fast, so the clock's count is above any number that a lost history used.
_SEQS_PER_SECOND = 100_000
_SEQS_MARGIN = 1_000_000


class Successor:
    def __init__(self, paths: Paths, draft: Paths, catalog: Catalog) -> None:
        self._paths = paths
        self._draft = draft
        empty = Log(draft)
        empty.close()
        disk.remove(*segments.listed(empty.folder))
        self.blobs = empty.blobs
        self.model = ReadModel(Path(draft.derived, FILE), catalog, empty, empty=True)
        self.seq = 0
        self._first = 1
        self._pending = bytearray()

    def add(self, line: Line) -> Line:
        """Its blobs must be in `blobs`. The numbers that it passes over are recorded."""
        line = replace(line, skipped=line.seq - self.seq - 1)
        self._pending += lines.encode(line)
        self.seq = line.seq
        if len(self._pending) >= SEGMENT_BYTES:
            self._write_segment()
        return line

    def take(self, commits: Iterable[Line]) -> None:
        self.model.take(map(self.add, commits))

    def begin_epoch(self, above: int, actor: str) -> Line:
        """Jump past every token and cursor of the history that is lost, and end its leases."""
        seq = max(max(above, self.seq) + _SEQS_MARGIN, int(time.time() * _SEQS_PER_SECOND))
        ended = [
            Ended(name=lease.name, token=lease.token, reason="restart")
            for lease in leases.with_prefix(self.model.db, "")
        ]
        line = Line(
            v=lines.FORMAT,
            seq=seq,
            batch=seq,
            epoch=secrets.token_hex(8),
            at=datetime.now(UTC),
            actor=actor,
            events=[msgspec.Raw(msgspec.json.encode(event)) for event in ended],
            seal=True,
        )
        self.take([line])
        return line

    def install(self, occasion: str, retired: Sequence[Path] = ()) -> str | None:
        """Returns the folder that keeps the old log and the `retired` files, if there were any."""
        self._write_segment()
        self.model.db.close()
        paths, draft = self._paths, self._draft
        kept = self._keep(occasion, retired)
        disk.make_folder(Path(paths.log))
        disk.make_folder(blobs := Path(paths.blobs))
        needed = {blob.name for blob in self.blobs.folder.iterdir()}
        for name in needed:
            disk.rename(self.blobs.folder / name, blobs / name)
        disk.sync_folder(blobs)
        disk.make_folder(Path(paths.derived))
        sql.remove(model := Path(paths.derived, FILE))
        disk.sync_folder(model.parent)
        disk.remove(*retired)
        disk.exchange(Path(draft.log), Path(paths.log))
        disk.remove(*(blob for blob in blobs.iterdir() if blob.name not in needed))
        disk.rename(self.model.path, model)
        return str(kept) if kept else None

    def _write_segment(self) -> None:
        if self._pending:
            path = segments.path_of(Path(self._draft.log), self._first)
            disk.write_file(path, bytes(self._pending))
        self._first, self._pending = self.seq + 1, bytearray()

    def _keep(self, occasion: str, retired: Sequence[Path]) -> Path | None:
        if not segments.listed(Path(self._paths.log)) and not retired:
            return None
        kept = Path(
            self._paths.set_aside, f"before-{occasion}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        )
        disk.make_folder(kept)
        for folder in map(Path, (self._paths.log, self._paths.blobs)):
            disk.make_folder(kept / folder.name)
            disk.link([path for path in folder.glob("*") if path.is_file()], kept / folder.name)
        for path in retired:
            disk.write_file(kept / path.name, path.read_bytes())
        return kept


@contextmanager
def successor(paths: Paths, catalog: Catalog) -> Iterator[Successor]:
    """The caller holds the store's lock."""
    disk.make_folder(Path(paths.set_aside))
    folder = Path(paths.set_aside, "unfinished")
    disk.remove(folder)
    disk.make_folder(folder)
    try:
        built = Successor(paths, Paths(folder), catalog)
        try:
            yield built
        finally:
            built.model.db.close()
    finally:
        disk.remove(folder)


def tighten(db: apsw.Connection) -> None:
    for (name,) in list(db.execute("SELECT name FROM pragma_table_list WHERE type = 'virtual'")):
        db.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")
    db.execute("VACUUM")
