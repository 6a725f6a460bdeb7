import apsw
from msgspec.structs import replace

from recalld.core.store.events import Apply, Event, Exchange, Misfit, Projection, Stamp
from recalld.features.projects import queries
from recalld.features.projects.events import Merged, Seen, TrustChanged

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
CREATE TABLE merges (project TEXT PRIMARY KEY, home TEXT) WITHOUT ROWID;
CREATE INDEX merges_by_home ON merges (home);
"""


def _seen(db: apsw.Connection, event: Seen, stamp: Stamp) -> None:
    row = (event.root, event.project, event.name, event.main, event.birthmark, event.origin)
    db.execute("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, stamp.seq))


def _trust_changed(db: apsw.Connection, event: TrustChanged, _: Stamp) -> None:
    if event.trusted:
        db.execute("INSERT OR IGNORE INTO trusted_projects VALUES (?)", (event.project,))
    else:
        db.execute("DELETE FROM trusted_projects WHERE project = ?", (event.project,))


def _merged(db: apsw.Connection, event: Merged, _: Stamp) -> None:
    """There are no chains: a `home` is merged into nothing."""
    home = queries.merged_into(db, event.into) or event.into
    if home == event.project:
        return
    db.execute("INSERT OR REPLACE INTO merges VALUES (?, ?)", (event.project, home))
    if home:
        db.execute("UPDATE merges SET home = ? WHERE home = ?", (home, event.project))


def _merge_seen(db: apsw.Connection, event: Seen, brought: set[str]) -> Seen | None:
    """A folder that is known here keeps its project, and no other joins a trusted one."""
    if queries.is_trusted(db, event.project) or queries.erased_place(db, event.project, event.root):
        return None
    if not db.execute("SELECT 1 FROM places WHERE root = ?", (event.root,)).get:
        brought.add(event.root)
        if not db.execute("SELECT 1 FROM places WHERE project = ?", (event.project,)).get:
            brought.add(f"project {event.project}")
    return event if event.root in brought else None


def _merge_merged(db: apsw.Connection, event: Merged, brought: set[str]) -> Merged | None:
    """Only the user merges a project that was here."""
    if event.into and (place := queries.erased_place(db, event.into)):
        event = replace(event, into=place.project)
    if f"project {event.project}" in brought:
        return event
    erased = queries.erased_place(db, event.project)
    if event.into and not erased and not queries.has_merge_choice(db, event.project):
        raise Misfit(f"{event.project} was merged there; here that needs `recall project merge`")
    return None


def _export_trust(db: apsw.Connection) -> list[TrustChanged]:
    rows = db.execute("SELECT project FROM trusted_projects")
    return [TrustChanged(project=project, trusted=True) for (project,) in rows]


def _merge_trust(db: apsw.Connection, event: TrustChanged, _: set[str]) -> None:
    """Only the user gives trust."""
    if event.trusted and not queries.is_trusted(db, event.project):
        raise Misfit(f"{event.project} was trusted there; here that needs `recall trust`")


_APPLIERS: dict[type[Event], Apply] = {Seen: _seen, TrustChanged: _trust_changed, Merged: _merged}
PROJECTION = Projection(_SCHEMA, _APPLIERS, early=_APPLIERS)
EXCHANGE = Exchange(
    merges={Seen: _merge_seen, TrustChanged: _merge_trust, Merged: _merge_merged},
    exports={TrustChanged: _export_trust},
)
