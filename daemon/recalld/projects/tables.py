import apsw

from recalld.projects.events import Seen, TrustChanged
from recalld.store.events import Projection, Stamp

_SCHEMA = """
CREATE TABLE places (
    root TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    main TEXT NOT NULL,
    birthmark TEXT,
    origin TEXT,
    seq INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE trusted_projects (project TEXT PRIMARY KEY) WITHOUT ROWID;
"""


def _seen(db: apsw.Connection, event: Seen, stamp: Stamp) -> None:
    row = (event.root, event.project, event.name, event.main, event.birthmark, event.origin)
    db.execute("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, stamp.seq))


def _trust_changed(db: apsw.Connection, event: TrustChanged, _: Stamp) -> None:
    if event.trusted:
        db.execute("INSERT OR IGNORE INTO trusted_projects VALUES (?)", (event.project,))
    else:
        db.execute("DELETE FROM trusted_projects WHERE project = ?", (event.project,))


def _merge(db: apsw.Connection, event: Seen, brought: set[str]) -> Seen | None:
    """A folder that is known here keeps its project. Trust is never imported."""
    if not db.execute("SELECT 1 FROM places WHERE root = ?", (event.root,)).get:
        brought.add(event.root)
    return event if event.root in brought else None


PROJECTION = Projection(_SCHEMA, {Seen: _seen, TrustChanged: _trust_changed}, merges={Seen: _merge})
