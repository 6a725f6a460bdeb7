from typing import Any

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Projection, Stamp
from recalld.features.archive.events import Copied

_SCHEMA = """
CREATE TABLE copies (path TEXT PRIMARY KEY, kind TEXT NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;
"""
_NAMED_MAX = 5


def _copied(db: apsw.Connection, event: Copied, stamp: Stamp) -> None:
    row = (event.path, event.kind, sql.micros(stamp.at))
    db.execute("INSERT OR REPLACE INTO copies VALUES (?, ?, ?)", row)


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    copies: list[Any] = db.execute("SELECT path, kind, at FROM copies ORDER BY at DESC").fetchall()
    notes = [
        f"The {kind} of {sql.moment(at):%Y-%m-%d} is not changed: {path}"
        for path, kind, at in copies[:_NAMED_MAX]
    ]
    erasure.unreachable[:0] = [*notes, "Earlier backups and exports outside the store keep it."]


PROJECTION = Projection(_SCHEMA, {Copied: _copied})
