"""Taking what a purge erases out of a copy of the read model, in place of replaying the log.

The rows are deleted in one copy, and SQLite writes those that are left into another. So no free
page, and no gap in a page, of the file that stays has ever held an erased byte.
"""

from contextlib import closing
from pathlib import Path

import apsw
import msgspec

from recalld.core.log import lines
from recalld.core.log.blobs import Blobs
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Catalog, Change, NeedsReplay, Projection, Stamp


class Sieve:
    """Tells the events that a purge of ids may change from the rest, without decoding them."""

    def __init__(self, blobs: Blobs, erasure: Erasure) -> None:
        self._blobs = blobs
        self._commits = erasure.commits
        # An id with a quote in it is known by its longest part.
        self._names = {
            max(msgspec.json.encode(id).split(b'"'), key=len)
            for ids in erasure.ids.values()
            for id in ids
        }

    def passes(self, seq: int, stored: msgspec.Raw) -> bool:
        if (commits := self._commits.get(Blobs.type_of(stored))) is not None:
            return seq in commits
        return not self._names.isdisjoint(bytes(self._blobs.fetch(stored)).split(b'"'))


class Forgetting:
    """It is told of every commit as rewritten, and of every change, and then makes the model."""

    def __init__(self, catalog: Catalog, blobs: Blobs, erasure: Erasure) -> None:
        self._catalog = catalog
        self._blobs = blobs
        self._erasure = erasure
        self._changes: list[Change] = []
        self._replayed_types = {
            kind.__struct_config__.tag: kind
            for projection in catalog.projections
            if projection.self_contained
            for kind in projection.appliers
        }
        self._replayed: list[tuple[Stamp, type, msgspec.Raw]] = []

    def note_change(self, stamp: Stamp, before: msgspec.Raw, after: msgspec.Raw | None) -> None:
        decode = self._catalog.decode_stored
        self._changes.append(Change(stamp, decode(before), decode(after) if after else None))

    def note_commit(self, line: lines.Line) -> None:
        for stored in line.events:
            if kind := self._replayed_types.get(Blobs.type_of(stored)):
                self._replayed.append((Stamp(line.seq, line.at), kind, stored.copy()))

    def write(self, snapshot: apsw.Connection, target: Path) -> None:
        """Raises NeedsReplay if a projection cannot tell what a replay would leave of its rows."""
        scratch = target.with_suffix(".all.db")
        try:
            with closing(apsw.Connection(str(scratch))) as db:
                db.pragma("synchronous", "off")
                with db.backup("main", snapshot, "main") as backup:
                    backup.step()
                db.pragma("journal_mode", "off")
                db.pragma("temp_store", "memory")
                db.execute("BEGIN")
                self._forget(db)
                db.execute("COMMIT; VACUUM INTO ?", (str(target),))
        finally:
            sql.remove(scratch)

    def _forget(self, db: apsw.Connection) -> None:
        """The last projection goes first, so that each still finds what it was built on."""
        changed = {type(each.before) for each in self._changes}
        for projection in reversed(self._catalog.projections):
            if projection.forget:
                projection.forget(db, self._erasure, self._changes)
            elif own := changed.intersection(projection.appliers):
                if not projection.self_contained:
                    tag = min(str(kind.__struct_config__.tag) for kind in own)
                    raise NeedsReplay(f"a projection of {tag} cannot forget")
                self._replay(db, projection)
        db.execute("UPDATE receipts SET fingerprint = ?", (lines.ANY_FINGERPRINT,))

    def _replay(self, db: apsw.Connection, projection: Projection) -> None:
        for name, kind in sql.declared(projection.schema):
            db.execute(f"DROP {'VIEW' if kind == 'view' else 'TABLE'} {name}")
        db.execute(projection.schema)
        for stamp, event_type, stored in self._replayed:
            if apply := projection.appliers.get(event_type):
                apply(db, self._catalog.decode_stored(self._blobs.fetch(stored)), stamp)
