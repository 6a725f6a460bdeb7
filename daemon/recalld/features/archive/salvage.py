"""Making a store that starts out of all that can be read of a damaged one."""

from collections import deque
from pathlib import Path

import msgspec
from msgspec.structs import replace

from recalld.core.log import salvage, swapping
from recalld.core.log.blobs import Blobs
from recalld.core.log.errors import Damaged
from recalld.core.log.lines import Line
from recalld.core.log.verify import Fault, verify
from recalld.core.store.events import Catalog, Event, Misfit, Stamp
from recalld.core.store.writer import Transaction
from recalld.features.archive.offline import highest_seq
from recalld.features.archive.successor import Successor, successor
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths


class Loss(msgspec.Struct):
    """An event of a commit that could be read, which was dropped or changed."""

    seq: int
    type: str
    cause: str


class Recovery(msgspec.Struct, kw_only=True):
    """`missing` are ranges of commits, and `faults` the bytes that could not be read.

    With `open_end`, the log did not end in a clean stop, so later commits may be missing too.
    `seq` begins the new epoch. Without it, there was nothing to repair.
    """

    salvaged: int = 0
    missing: list[tuple[int, int]] = []
    open_end: bool = False
    events: list[Loss] = []
    faults: list[Fault] = []
    seq: int | None = None
    kept: str | None = None


def recover(paths: Paths, catalog: Catalog) -> Recovery:
    folder, blobs = Path(paths.log), Blobs(Path(paths.blobs))
    highest, last = highest_seq(paths), deque(salvage.commits(folder, []), 1)
    # What a purge had put in force must not be salvaged.
    swapping.settle(folder, blobs, last[0] if last else None)
    whole = highest == (last[0].seq if last else 0)
    if whole and not verify(paths, catalog.decode_stored, live=False).faults:
        return Recovery()
    report = Recovery(open_end=not (whole and last and last[0].seal))
    with successor(paths, catalog) as new:
        new.model.db.execute("BEGIN IMMEDIATE")
        for line in salvage.commits(folder, report.faults):
            if line.first > new.seq + 1:
                report.missing.append((new.seq + 1, line.first - 1))
            new.add(_refitted(line, blobs, catalog, new, report.events))
            new.model.keep_receipt(line.request)
            report.salvaged += 1
        new.model.db.execute("COMMIT")
        if highest > new.seq:
            report.missing.append((new.seq + 1, highest))
        report.seq = new.begin_epoch(highest, "recover").seq
        report.kept = new.install("recover")
    return report


def _refitted(
    line: Line, blobs: Blobs, catalog: Catalog, new: Successor, losses: list[Loss]
) -> Line:
    """Project the commit's events, mended where they build on something that is lost."""
    events = []
    for stored in line.events:
        kind = blobs.type_of(stored)
        try:
            event = catalog.decode_whole(blobs.fetch(stored))
        except Damaged as damage:
            losses.append(Loss(line.seq, kind, f"dropped: {damage.cause} ({damage.path.name})"))
            continue
        tx = Transaction(new.model.db, catalog, Stamp(line.seq, line.at))
        mended = _project(tx, catalog, event)
        if mended != [event]:
            fate = "mended" if mended else "dropped"
            losses.append(Loss(line.seq, kind, f"{fate}: it builds on something that is lost"))
        events += [new.blobs.stow(data) for data in tx.encoded if mended]
    return replace(line, events=events)


def _project(tx: Transaction, catalog: Catalog, event: Event) -> list[Event]:
    try:
        with tx.db:
            tx.emit(*(mended := catalog.mend(tx.db, event)))
    except (*Misfit.SYMPTOMS, Refusal):
        return []
    return mended
