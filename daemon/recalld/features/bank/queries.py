from collections.abc import Iterator
from dataclasses import dataclass

import apsw

from recalld.core.store import sql
from recalld.features.bank import sharing
from recalld.features.bank.bank_tags import Place, value_in
from recalld.features.bank.tables import CONNECTED
from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.memory import queries as memories
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol import bank
from recalld_protocol.entries import Role

_FAILURES_SHOWN = 20
_BACKLOG = f"bank_items WHERE {CONNECTED} AND settled < changed"


@dataclass(frozen=True)
class BankLink:
    address: str
    store: str
    terms: str


@dataclass(frozen=True)
class Waiting:
    """An item of the backlog. The bank may have a copy if it is `held`."""

    item: str
    changed: int
    held: bool
    purged: bool
    operation: str | None
    sent: int
    sent_at: int
    attempts: int


def link(db: apsw.Connection) -> BankLink | None:
    row = db.execute("SELECT address, store, terms FROM banks WHERE connected").get
    return BankLink(*row) if row else None


def store_id(db: apsw.Connection) -> str | None:
    store: str | None = db.execute("SELECT store FROM banks LIMIT 1").get
    return store


def _waiting(db: apsw.Connection, clause: str, *bindings: int | str) -> list[Waiting]:
    columns = "item, changed, held, purged > settled, operation, sent, sent_at, attempts"
    rows = db.execute(f"SELECT {columns} FROM {_BACKLOG} AND {clause}", bindings)
    return [Waiting(*row) for row in rows]


def waiting(db: apsw.Connection, item: str) -> Waiting | None:
    return next(iter(_waiting(db, "item = ?", item)), None)


def processing(db: apsw.Connection) -> list[Waiting]:
    return _waiting(db, "operation IS NOT NULL ORDER BY sent_at")


def ready(db: apsw.Connection, now: int, limit: int) -> list[Waiting]:
    """Erasures go first, then corrections of what the bank has, then what is new to it."""
    order = "purged > settled DESC, attempts, held DESC, waiting_since"
    return _waiting(db, f"operation IS NULL AND retry_at <= ? ORDER BY {order} LIMIT ?", now, limit)


def next_attempt(db: apsw.Connection) -> int | None:
    at: int | None = db.execute(f"SELECT min(retry_at) FROM {_BACKLOG} AND operation IS NULL").get
    return at


def given_up(db: apsw.Connection) -> list[str]:
    return [each.item for each in _waiting(db, "retry_at IS NULL")]


def outbox(db: apsw.Connection, address: str, seq: int) -> bank.Outbox:
    oldest, backlog, processing, to_erase, failed = db.execute(
        "SELECT min(waiting_since), count(*), count(operation),"
        f" count(*) FILTER (WHERE purged > settled), count(*) - count(retry_at) FROM {_BACKLOG}"
    ).get
    failures = db.execute(
        f"SELECT item, cause, attempts, retry_at FROM {_BACKLOG} AND attempts"
        " ORDER BY attempts DESC, waiting_since LIMIT ?",
        (_FAILURES_SHOWN,),
    )
    held = f"SELECT count(*) FROM bank_items WHERE {CONNECTED} AND held AND settled"
    return bank.Outbox(
        address=address,
        position=oldest - 1 if oldest else seq,
        backlog=backlog,
        processing=processing,
        to_erase=to_erase,
        failed=failed,
        documents=db.execute(held).get,
        failures=[
            bank.Failure(item=item, cause=cause, attempts=tried, retry_at=at and sql.moment(at))
            for item, cause, tried, at in failures
        ],
    )


def history(db: apsw.Connection, where: Caller, *, again: bool) -> tuple[list[str], list[str]]:
    """The items of facts and of sessions that `bank.send` would queue."""
    skipped = "0" if again else f"{CONNECTED} AND (held OR settled < changed)"
    known = {item for (item,) in db.execute(f"SELECT item FROM bank_items WHERE {skipped}")}
    saved = memories.select(
        db,
        """
        WHERE current AND CASE WHEN :own_id IS NOT NULL THEN session = :own_id ELSE :everywhere
            OR (scope = 'project' AND project IN (SELECT value FROM json_each(:projects))) END
        ORDER BY born
        """,
        where.bindings,
    )
    flushed = sessions.select(
        db,
        f"WHERE flushed AND iif(:own_id IS NULL, {IN_PROJECT}, :own_id IN (id, spawner))",
        where.bindings,
    )
    facts = [sharing.memory_item(each.id) for each in saved if sharing.is_shared(each)]
    abouts = (each.about for each in flushed if not sharing.is_kept_back(each.about))
    talks = [sharing.session_item(about.session) for about in abouts]
    return [each for each in facts if each not in known], [e for e in talks if e not in known]


def place(db: apsw.Connection, project: str | None, name: str | None) -> Place:
    """A project that has a name of its own is in no place, and so has no origin."""
    return Place(name, projects.origin(db, project))


def place_of_request(db: apsw.Connection, where: Caller, folder: Folder | None) -> Place:
    """A folder that has only been read from is not among the known places."""
    name = value_in([*where.automatic.values()], "project")
    located = where.session and where.session.about.folder
    if folder and not located and where.project == where.folder:
        return Place(name, folder.origin)
    return place(db, where.project, name)


def own_entries(
    db: apsw.Connection, session: Session
) -> Iterator[tuple[int, str, int, Role, str | None]]:
    """The flushed part of the active branch, less what is a copy of another session's entries.

    Where no parent is known, the session that was recorded first has the original.
    """
    return db.execute(
        """
        WITH RECURSIVE ancestors (id) AS (
            SELECT :parent UNION
            SELECT CAST(about AS TEXT) ->> 'parent' FROM sessions JOIN ancestors USING (id)
        )
        SELECT e.num, m.id, e.at, e.role, e.author FROM members m JOIN entries e ON e.num = m.entry
        WHERE m.session = :own AND m.active AND m.position <= :flushed AND NOT EXISTS (
            SELECT 1 FROM members other JOIN sessions s ON s.num = other.session
            WHERE other.entry = m.entry AND s.num != :own AND (
                s.id IN ancestors OR (s.num < :own AND CAST(s.about AS TEXT) ->> 'parent' IS NULL)
            )
        )
        ORDER BY m.position
        """,
        {"parent": session.about.parent, "own": session.num, "flushed": session.flushed},
    )
