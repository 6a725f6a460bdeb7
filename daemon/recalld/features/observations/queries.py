from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apsw

from recalld.core.store import sql
from recalld.core.store.text_index import Content
from recalld.core.tags import TagFilter
from recalld.features.callers.callers import IN_PROJECT
from recalld.features.observations import statements, tables
from recalld.features.observations.events import EntrySource, Observed
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions
from recalld_protocol.entries import Hit, Role
from recalld_protocol.observations import Citation

# What the entry `e` says, as the member `m` of the session `s`, may be drawn on.
STANDS = f"""
    m.active AND m.position <= s.flushed AND NOT s.excluded AND s.author IS NULL AND NOT EXISTS (
        SELECT 1 FROM filtered f
        WHERE f.session = s.num AND f.role = e.role AND f.content = {Content.TEXT:d}
    )
"""
_DISMISSED = """
    EXISTS (
        SELECT 1 FROM dismissed_claims d WHERE d.claim = o.claim AND (NOT o.confined OR EXISTS (
            SELECT 1 FROM entries e CROSS JOIN members m ON m.entry = e.num
            CROSS JOIN sessions s ON s.num = m.session CROSS JOIN observation_sources x
            CROSS JOIN sessions t ON t.id = x.session
            WHERE e.key = d.key AND x.owner = o.num AND s.project IS t.project
        ))
    )
"""
# The observation `o` is hidden from the moment that a source falls, before it is made anew.
VISIBLE = f"""
    o.current AND NOT {_DISMISSED} AND NOT EXISTS (
        SELECT 1 FROM observation_sources x WHERE x.owner = o.num AND NOT EXISTS (
            SELECT 1 FROM entries e CROSS JOIN sessions s ON s.id = x.session
            CROSS JOIN members m ON m.entry = e.num AND m.session = s.num
            WHERE e.key = x.key AND {STANDS} AND (NOT o.confined OR {IN_PROJECT})
                AND coalesce(e.at <= :as_of, 1)
        )
    )
"""


class StoredObservation(NamedTuple):
    key: str
    session: str
    entry: int
    at: int
    role: Role


def select(db: apsw.Connection, clause: str, bindings: Any = ()) -> Iterator[Observed]:
    rows = db.execute(f"SELECT record FROM observation_rows o {clause}", bindings)
    return (tables.decode(record) for (record,) in rows)


def by_number(db: apsw.Connection, num: int) -> Observed:
    (found,) = select(db, "WHERE num = ?", (num,))
    return found


def latest(db: apsw.Connection, id: str) -> Observed | None:
    """Its last wording, even if it has been withdrawn."""
    return next(iter(list(select(db, "WHERE id = ? ORDER BY num DESC LIMIT 1", (id,)))), None)


def wordings(db: apsw.Connection, num: int) -> int:
    """How many the observation has had."""
    query = """
        SELECT count(*) FROM observation_rows
        WHERE id = (SELECT id FROM observation_rows WHERE num = ?)
    """
    count: int = db.execute(query, (num,)).get
    return count


def standing(db: apsw.Connection, keys: Iterable[str]) -> list[StoredObservation]:
    """Each of these entries, once for each session in which it may be drawn on."""
    rows: list[Any] = db.execute(
        f"""
        SELECT j.value, s.id, e.num, e.at, e.role FROM json_each(?) j
        CROSS JOIN entries e ON e.key = unhex(j.value) CROSS JOIN members m ON m.entry = e.num
        CROSS JOIN sessions s ON s.num = m.session WHERE {STANDS} ORDER BY e.at, e.num, s.num
        """,
        (sql.as_json(keys),),
    ).fetchall()
    return [StoredObservation(*row) for row in rows]


def tagged(db: apsw.Connection, wanted: TagFilter) -> list[int]:
    """The observations whose scopes pass. A fact goes by its session's tags."""
    rows = db.execute("SELECT num, record FROM observation_rows WHERE current AND subject NOT NULL")
    return [num for num, record in rows if wanted.admits(tables.decode(record).tags, ())]


def citation(db: apsw.Connection, source: EntrySource) -> Citation:
    id, at = db.execute(
        "SELECT m.id, e.at FROM entries e JOIN members m ON m.entry = e.num"
        " JOIN sessions s ON s.num = m.session WHERE e.key = unhex(?) AND s.id = ?",
        (source.key, source.session),
    ).get
    return Citation(session=source.session, entry=id, at=sql.moment(at))


def statements_of(db: apsw.Connection, found: Observed) -> dict[str, tuple[int, str]]:
    """By the key of each source, the number and the words of its sentence that says the same."""
    claim, located = statements.claim_of(found.text).whole_hash, {}
    for source in found.sources:
        entry = db.execute("SELECT num FROM entries WHERE key = unhex(?)", (source.key,)).get
        for number, text in enumerate(statements.every_sentence(sessions.blocks(db, entry))):
            if statements.claim_of(text).whole_hash == claim:
                located[source.key] = number, text
                break
    return located


def hit(db: apsw.Connection, found: Observed) -> Hit:
    """It carries the caveat of the session that its wording is from."""
    about = sessions.require(db, found.sources[0].session).about
    return Hit(
        text=found.text,
        kind=found.kind,
        at=found.at,
        id=found.id,
        support=found.support,
        project=description.project_of(about) if found.confined else None,
        context=about.extra_context or None,
        classification=found.classification,
    )


def is_distilling(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM distilling").get)
