"""Making the log and the read model anew without what a purge erases.

Both are made beside the ones in use. That the new log replays is thus known before it counts.
Everything here is synchronous.
"""

import dataclasses
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.log import lines, segments, unknown
from recalld.core.log.appender import Log
from recalld.core.log.errors import SyncFailed
from recalld.core.log.lines import Line, Receipt
from recalld.core.log.swapping import Swap
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure, Needle
from recalld.core.store.events import Catalog, Event
from recalld.core.store.model import ReadModel, draft_of
from recalld.core.store.writer import Writer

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

    def advance(self, through: int) -> None:
        """Rewrite the segments up to that commit, which must end one. Writes may go on."""
        for segment, old in segments.each_with_commits(self._log.folder, self._through, through):
            new = [self._erased(line) for line in old]
            if new != old:
                self._swap.stage(segment, new)
            self._model.take(new)
            self._blobs.update(*map(self._log.blobs.named_by, new))
        self._through = through

    def widen(self, erasure: Erasure) -> bool:
        """Go on with a later survey's erasure, if the commits so far name nothing that it adds.

        That is so when what is being purged is still growing.
        """
        added = self.erasure.gains(erasure)
        if added is None or len(added) > _WIDENING_IDS_MAX:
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
            sql.remove(self._model.path)
            self._swap.discard()

    def _erased(self, line: Line) -> Line:
        self._check()
        return erased(line, self._log, self._writer.catalog, self.erasure)


def erased(line: Line, log: Log, catalog: Catalog, erasure: Erasure) -> Line:
    """A commit keeps its number and time, even if it loses all of its events."""
    events = []
    for stored in line.events:
        known = catalog.decode_stored(data := log.blobs.fetch(stored))
        event = unknown.attached(known, data)
        left = event.without(erasure)
        if left and event is not known and erasure.text:
            # Any unknown field may hold text, also in an event whose known fields are all ids.
            left = unknown.changed(left, partial(_scrubbed, erasure.text))
        if left == event:
            events.append(stored)
        elif left is not None:
            events.append(log.blobs.stow(msgspec.Raw(msgspec.json.encode(left))))
    line = replace(line, events=events, request=line.request and _blind(line.request, erasure))
    return unknown.changed(line, partial(_scrubbed, erasure.text)) if erasure.text else line


def survivals(log: Log, catalog: Catalog, erasure: Erasure, through: int) -> list[Path]:
    """The segments on the disk that still hold something to erase, in a line or its blob."""
    erasure = dataclasses.replace(erasure)
    return [
        segment
        for segment, found in segments.each_with_commits(log.folder, 0, through)
        if [erased(line, log, catalog, erasure) for line in found] != found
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
