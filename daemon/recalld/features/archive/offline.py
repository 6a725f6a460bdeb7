"""Inspecting, rebuilding, restoring and compacting a store. The caller holds its lock."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from recalld.core.log import disk, lines, recovery, salvage, segments
from recalld.core.log.appender import Log
from recalld.core.log.blobs import Blobs
from recalld.core.log.errors import Damaged, LogUnusable, NewerFormat
from recalld.core.log.verify import Fault, verify
from recalld.core.store import sql
from recalld.core.store.events import Catalog
from recalld.core.store.model import FILE, ReadModel, draft_of, position_of
from recalld.features.archive import backups
from recalld.features.archive.successor import Successor, successor, tighten
from recalld_protocol.paths import Paths


class Epoch(msgspec.Struct):
    id: str
    first: int
    last: int


class Inspection(msgspec.Struct, kw_only=True):
    """`gaps` are the recorded ranges of unused numbers. `sealed` says that it stopped cleanly."""

    format: int = lines.FORMAT
    segments: int
    commits: int
    sealed: bool = False
    epochs: list[Epoch] = []
    gaps: list[tuple[int, int]] = []
    events: dict[str, int] = {}
    blobs: int
    unused_blobs: int = 0
    faults: list[Fault]


class Replaced(msgspec.Struct, kw_only=True):
    """The new log holds the old history `through` that commit. `kept` has the log it replaced."""

    through: int
    seq: int
    kept: str | None


class CompactedLog(msgspec.Struct, kw_only=True):
    bytes_before: int
    bytes_after: int
    kept: str | None


class Rebuilt(msgspec.Struct):
    seq: int


def inspect(paths: Paths, catalog: Catalog) -> Inspection:
    report, blobs = verify(paths, catalog.decode_stored, live=False), Blobs(Path(paths.blobs))
    unused, events = set(blobs.folder.glob("*")), Counter[str]()
    found = Inspection(
        segments=report.segments, commits=report.commits, blobs=len(unused), faults=report.faults
    )
    for line in salvage.commits(Path(paths.log), []):
        if not found.epochs or found.epochs[-1].id != line.epoch:
            found.epochs.append(Epoch(line.epoch, line.seq, line.seq))
        found.epochs[-1].last, found.sealed = line.seq, line.seal
        if line.skipped:
            found.gaps.append((line.first, line.seq - 1))
        events.update(map(blobs.type_of, line.events))
        unused.difference_update(blobs.named_by(line))
    found.events, found.unused_blobs = dict(events.most_common()), len(unused)
    return found


def rebuild(paths: Paths, catalog: Catalog) -> Rebuilt:
    """The old read model stays until the new one is whole: it may be all that still works."""
    path = Path(paths.derived, FILE)
    with closing(Log(paths)) as log:
        draft = ReadModel(draft_of(path), catalog, log, empty=True)
        with closing(draft.db):
            draft.take(segments.Cursor(log.folder, 0).read(log.seq))
    sql.remove(path)
    disk.rename(draft.path, path)
    return Rebuilt(log.seq)


def restore(paths: Paths, catalog: Catalog, backup: Paths) -> Replaced:
    """The store is touched only once every commit of the backup has been checked and replayed."""
    through = _extent(backup)
    # This also refuses to replace a store of a newer format.
    highest = highest_seq(paths)
    rules, *settings = zip(backups.users_files(paths), backups.users_files(backup), strict=True)
    with successor(paths, catalog) as new:
        new.take(_copied(backup, through, new))
        line = new.begin_epoch(highest, "restore")
        # The present MEMORY.md would pass for an edit of the restored rules.
        kept = new.install("restore", [path for path in [rules[0].resolve()] if path.is_file()])
    for own, copied in (rules, *settings):
        if copied.is_file() and not own.exists():
            own.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            disk.write_file(own.resolve(), copied.read_bytes())
    return Replaced(through=through, seq=line.seq, kept=kept)


def compact(paths: Paths, catalog: Catalog) -> CompactedLog:
    """Join small segments, drop unused blobs and pack the read model. No commit changes."""
    before = _size(paths)
    with closing(Log(paths)) as log, successor(paths, catalog) as new:
        new.take(_copied(paths, log.seq, new))
        tighten(new.model.db)
        kept = new.install("compact")
    return CompactedLog(bytes_before=before, bytes_after=_size(paths), kept=kept)


def highest_seq(paths: Paths) -> int:
    """The last commit that the log or the read model knows of, however damaged they are."""
    known = [line.seq for line in salvage.commits(Path(paths.log), [])]
    return max([*known, position_of(Path(paths.derived, FILE))])


def _extent(backup: Paths) -> int:
    """Any copy of a stopped store's folder will do, though only a label proves it whole."""
    folder, label = Path(backup.log), Path(backup.data, backups.LABEL)
    if not label.exists():
        if last := recovery.inspect(folder).last:
            return last.seq
        raise LogUnusable(f"{backup.data} holds no backup. Name a folder from `recall backup`.")
    try:
        labelled = msgspec.json.decode(label.read_bytes(), type=backups.Label)
    except ValueError as error:
        raise Damaged(label, 0, "it is not the backup's label") from error
    if labelled.format > lines.FORMAT:
        raise NewerFormat(f"backup format {labelled.format}")
    return labelled.seq


def _copied(source: Paths, through: int, new: Successor) -> Iterator[lines.Line]:
    for line in segments.Cursor(Path(source.log), 0).read(through):
        new.blobs.copy_from(Blobs(Path(source.blobs)), line)
        yield line


def _size(paths: Paths) -> int:
    files = [*Path(paths.log).glob("*"), *Path(paths.blobs).glob("*")]
    return sum(path.stat().st_size for path in [*files, *Path(paths.derived).glob(f"{FILE}*")])
