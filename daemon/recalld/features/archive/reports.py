"""What the commands of `recalld` tell a person."""

from collections.abc import Iterable, Iterator

from recalld.core.log.verify import Fault, Verification
from recalld.features.archive.offline import CompactedLog, Inspection, Rebuilt, Replaced
from recalld.features.archive.salvage import Recovery


def verified(found: Verification) -> Iterator[str]:
    yield from _faults(found.faults)
    verdict = f"{len(found.faults)} damaged" if found.faults else "no damage"
    yield f"Checked {found.commits} commits with {found.events} events: {verdict}."
    if found.faults:
        yield "`recalld recover` salvages the rest, with the daemon stopped."


def rebuilt(done: Rebuilt) -> Iterator[str]:
    yield f"Rebuilt the read model through commit {done.seq}."


def inspected(found: Inspection) -> Iterator[str]:
    ending = "a clean stop" if found.sealed else "no seal"
    yield f"Format {found.format}: {found.commits} commits, ending in {ending}"
    yield f"Segments: {found.segments}"
    yield from (f"Epoch {each.id}: commits {each.first} to {each.last}" for each in found.epochs)
    yield from (f"Recorded gap: {first} to {last}" for first, last in found.gaps)
    yield f"Blobs: {found.blobs}, of which {found.unused_blobs} unused"
    yield from (f"{count:>10}  {kind}" for kind, count in found.events.items())
    yield from _faults(found.faults)
    yield "`recalld recover` salvages the rest." if found.faults else "No damage."


def restored(done: Replaced) -> Iterator[str]:
    yield f"Restored through commit {done.through}. A new epoch begins at commit {done.seq}."
    yield "What was purged after that backup is back: purge it again."
    yield from _kept(done.kept)


def compacted(done: CompactedLog) -> Iterator[str]:
    yield f"Log and read model took {done.bytes_before:,} bytes, now {done.bytes_after:,}."
    yield from _kept(done.kept)


def recovered(done: Recovery) -> Iterator[str]:
    if done.seq is None:
        yield "No damage. Nothing was changed."
        return
    yield from _faults(done.faults)
    for first, last in done.missing:
        yield f"Missing: commit {first}" if first == last else f"Missing: commits {first} to {last}"
    if done.open_end:
        yield "The log did not end in a clean stop, so any later commits are missing too."
    yield from (f"Commit {loss.seq}: {loss.type} was {loss.cause}" for loss in done.events)
    yield f"Salvaged {done.salvaged} commits. A new epoch begins at commit {done.seq}."
    yield "`recall import --again` brings back what transcripts and exports still hold."
    yield from _kept(done.kept)


def _faults(found: Iterable[Fault]) -> Iterator[str]:
    return (f"{fault.path}: byte {fault.offset}: {fault.cause}" for fault in found)


def _kept(folder: str | None) -> Iterator[str]:
    if folder:
        yield f"The old files are in {folder}. Delete that when you are content."
