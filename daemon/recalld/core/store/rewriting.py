"""Making the log and the read model anew without what a purge erases.

Both are made beside the ones in use, so nothing changes until one commit puts them in force. The
new read model is a replay of the new log or, where the projections can forget, a copy of the old
one without those rows. Everything here is synchronous.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import apsw
import msgspec
import structlog
from msgspec.structs import replace

from recalld.core.log import lines, segments, unknown
from recalld.core.log.appender import Log
from recalld.core.log.errors import SyncFailed
from recalld.core.log.lines import Line, Receipt
from recalld.core.log.swapping import Swap
from recalld.core.store.erasure import Erasure, Needle
from recalld.core.store.events import Catalog, Event, NeedsReplay, Stamp
from recalld.core.store.forgetting import Forgetting, Sieve
from recalld.core.store.model import ReadModel, draft_of, remove_drafts
from recalld.core.store.writer import Writer

logger = structlog.get_logger()

# Looking for more than these takes about as long as starting over.
_WIDENING_IDS_MAX = 500


class Rewrite:
    """`check` is called at each commit, and may raise to give up."""

    def __init__(self, writer: Writer, erasure: Erasure, check: Callable[[], None]) -> None:
        self.erasure = erasure
        self._writer = writer
        self._log = writer.log
        self._check = check
        self._swap = Swap(self._log.folder, self._log.blobs)
        self._model = ReadModel(draft_of(writer.model.path), writer.catalog, self._log, empty=True)
        self._blobs: set[Path] = set()
        self._through = 0
        self._logged = False

    def begin(self, snapshot: apsw.Connection, through: int) -> None:
        """As a first `advance`, with no replay if the model's `snapshot` at that commit will do."""
        try:
            with closing(snapshot):
                self._forget(snapshot, through)
        # The old model may be damaged, and a replay needs less room than two copies.
        except (NeedsReplay, apsw.Error) as reason:
            logger.info("a purge replays the log", reason=str(reason))
            self.erasure = dataclasses.replace(self.erasure, commits={})
            self._blobs.clear()
            self._swap.discard()
            self.advance(through)

    def advance(self, through: int) -> None:
        """Rewrite the segments up to that commit, which must end one. Writes may go on."""
        for new in self._staged(through):
            self._model.take(new)
        self._through = through

    def widen(self, erasure: Erasure) -> bool:
        """Go on with a later survey's erasure, if the commits so far name nothing that it adds.

        That is so when what is being purged is still growing.
        """
        added = self.erasure.gains(erasure)
        if added is None or len(added) > _WIDENING_IDS_MAX:
            return False
        for kind, commits in self.erasure.commits.items():
            if any(seq <= self._through for seq in erasure.commits[kind] - commits):
                return False
        names = [msgspec.json.encode(id) for id in added]
        for line in segments.Cursor(self._log.folder, 0).read(self._through) if names else ():
            events = b"".join(map(self._log.blobs.fetch, line.events))
            if any(name in events for name in names):
                return False
        self.erasure.adopt(erasure)
        return True

    def commit(self, actor: str, intent: Event, receipt: Receipt | None) -> None:
        """Log the intent, and put the rewrite in force. Nobody else may read or write."""
        self._swap.condemn(set(self._log.blobs.folder.iterdir()) - self._blobs)
        line = Line(
            v=lines.FORMAT,
            seq=self._log.seq + 1,
            batch=self._log.seq + 1,
            epoch=self._log.epoch,
            at=datetime.now(UTC),
            actor=actor,
            request=receipt,
            events=[msgspec.Raw(msgspec.json.encode(intent))],
            swap=self._swap.name,
        )
        self._model.take([line])
        self._model.db.close()
        # If the sync fails, only the next start can tell whether the staged files count.
        self._logged = True
        try:
            self._log.append([line])
        except OSError:
            self._logged = False
            raise
        try:
            self._log.complete(self._swap)
            self._writer.model.adopt(self._model.path)
        except (OSError, apsw.Error) as error:
            raise SyncFailed(f"The next start must finish a purge: {error}") from error
        self._writer.behind = False
        self._writer.rebuilds += 1

    def close(self) -> None:
        self._model.db.close()
        if not self._logged:
            remove_drafts(self._writer.model.path)
            self._swap.discard()

    def _forget(self, snapshot: apsw.Connection, through: int) -> None:
        if self.erasure.text:
            raise NeedsReplay("a text may be anywhere")
        if snapshot.execute("SELECT seq FROM position").get != through:
            raise NeedsReplay("the read model is behind")
        forgetting = Forgetting(self._writer.catalog, self._log.blobs, self.erasure)
        for new in self._staged(through, Sieve(self._log.blobs, self.erasure), forgetting):
            for line in new:
                forgetting.note_commit(line)
        left = self._model.path.with_suffix(".left.db")
        try:
            forgetting.write(snapshot, left)
            self._model.adopt(left)
        finally:
            left.unlink(missing_ok=True)
        self._through = through

    def _staged(
        self, through: int, sieve: Sieve | None = None, told: Forgetting | None = None
    ) -> Iterator[list[Line]]:
        """Each segment's commits as rewritten. Those that differ are staged."""
        for segment, old in segments.each_with_commits(self._log.folder, self._through, through):
            new = []
            for line in old:
                self._check()
                new.append(erased(line, self._log, self._writer.catalog, self.erasure, sieve, told))
            if new != old:
                self._swap.stage(segment, new)
            self._blobs.update(*map(self._log.blobs.named_by, new))
            yield new


def erased(
    line: Line,
    log: Log,
    catalog: Catalog,
    erasure: Erasure,
    sieve: Sieve | None = None,
    told: Forgetting | None = None,
) -> Line:
    """A commit keeps its number and time, even if it loses all of its events."""
    events = []
    for stored in line.events:
        if sieve and not sieve.passes(line.seq, stored):
            events.append(stored)
            continue
        known = catalog.decode_stored(data := log.blobs.fetch(stored))
        event = unknown.attached(known, data)
        left = event.without(erasure)
        if left and event is not known and erasure.text:
            # Any unknown field may hold text, also in an event whose known fields are all ids.
            left = unknown.changed(left, partial(_scrubbed, erasure.text))
        if left == event:
            events.append(stored)
            continue
        after = None if left is None else msgspec.Raw(msgspec.json.encode(left))
        if after:
            events.append(log.blobs.stow(after))
        if told:
            told.note_change(Stamp(line.seq, line.at), data, after)
    line = replace(line, events=events, request=line.request and _blind(line.request, erasure))
    return unknown.changed(line, partial(_scrubbed, erasure.text)) if erasure.text else line


def survivals(log: Log, catalog: Catalog, erasure: Erasure, through: int) -> list[Path]:
    """The segments on the disk that still hold something to erase, in a line or its blob."""
    erasure = dataclasses.replace(erasure)
    sieve = None if erasure.text else Sieve(log.blobs, erasure)
    return [
        segment
        for segment, found in segments.each_with_commits(log.folder, 0, through)
        if [erased(line, log, catalog, erasure, sieve) for line in found] != found
    ]


def _scrubbed(text: Needle, fields: unknown.Fields) -> unknown.Fields:
    return {name: text.scrub(value) for name, value in fields.items()}


def _blind(receipt: Receipt, erasure: Erasure) -> Receipt:
    """Nothing tells what a request held that changed nothing, so every fingerprint goes."""
    outcome = receipt.outcome
    if erasure.text and erasure.text.within(bytes(outcome).decode()):
        fields = msgspec.json.decode(outcome)
        if isinstance(fields, dict):
            outcome = msgspec.Raw(
                msgspec.json.encode({name: erasure.text.scrub(v) for name, v in fields.items()})
            )
    return replace(receipt, fingerprint=lines.ANY_FINGERPRINT, outcome=outcome)
