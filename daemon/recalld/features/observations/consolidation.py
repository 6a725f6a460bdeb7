"""The two steps that read the store: finding statements, and settling a subject's observations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.text_index import digest
from recalld.features.observations import consensus, queries, statements
from recalld.features.observations.consensus import Mention, Scope
from recalld.features.observations.events import EntrySource, Observed, Withdrawn
from recalld.features.observations.ledger import Mark, Row
from recalld.features.observations.settings import ObservationSettings
from recalld.features.observations.statements import Statement
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session

SLICE_ENTRIES = 200


def scan(
    db: apsw.Connection, waiting: Iterable[str], marks: Mapping[str, Mark]
) -> tuple[dict[str, Mark], list[Row], list[str]]:
    """One slice: the new marks, the statements found, and the sessions that are now read."""
    moved, rows, finished, left = {}, list[Row](), [], SLICE_ENTRIES
    for id in waiting:
        if session := sessions.find(db, id):
            old = marks.get(id)
            mark = old if old and old.stamp == _stamp(db, session, old.position) else Mark(0)
            stop = min(session.flushed, mark.position + left)
            clause = "WHERE session = ? ORDER BY num LIMIT -1 OFFSET ?"
            facts = list(queries.select(db, clause, (id, mark.facts)))
            rows += (*_said(db, session, mark.position, stop), *(_stated(db, f) for f in facts))
            if (new := Mark(_stamp(db, session, stop), stop, mark.facts + len(facts))) != old:
                moved[id] = new
            left -= stop - mark.position
            if stop < session.flushed:
                break
        finished.append(id)
        if (left := left - 1) <= 0:
            break
    return moved, rows, finished


def _stamp(db: apsw.Connection, session: Session, through: int) -> int:
    """All that decides whether, and in which scopes, its entries up to a position count."""
    about = session.about
    abandoned = db.execute(
        "SELECT total(position * position) FROM members"
        " WHERE session = ? AND position <= ? AND NOT active",
        (session.num, through),
    ).get
    place = (description.project_of(about), description.all_automatic_tags(about), about.tags)
    return digest(msgspec.json.encode((place, about.excluded, session.policy, abandoned)).decode())


def _said(db: apsw.Connection, session: Session, after: int, stop: int) -> Iterator[Row]:
    found: list[Any] = db.execute(
        """
        SELECT lower(hex(e.key)), e.at, e.num FROM members m CROSS JOIN entries e ON e.num = m.entry
        WHERE m.session = ? AND m.position > ? AND m.position <= ? AND e.prose AND e.role != 'tool'
        """,
        (session.num, after, stop),
    ).fetchall()
    for key, at, entry in found:
        for place, each in enumerate(statements.within(sessions.blocks(db, entry))):
            yield _row(each, key, place, at, None)


def _stated(db: apsw.Connection, fact: Observed) -> Row:
    """A fact counts as said at the end of its last source. Its id keeps it apart from the rest."""
    source = fact.sources[-1]
    at = sql.micros(queries.citation(db, source).at)
    return _row(_statement_of(fact), source.key, 2**32 + digest(fact.id) % 2**32, at, fact.id)


def _statement_at(db: apsw.Connection, entry: int, place: int) -> Statement:
    return next(islice(statements.within(sessions.blocks(db, entry)), place, None))


def _statement_of(fact: Observed) -> Statement:
    return Statement(fact.text, fact.classification)


def _row(statement: Statement, key: str, place: int, at: int, fact: str | None) -> Row:
    claim = statement.claim
    return Row(claim.subject_hash, claim.value_hash, key, place, at, statement.level, fact)


class Settling:
    """On one snapshot. Its events turn the stored observations into those that should be."""

    def __init__(self, db: apsw.Connection, settings: ObservationSettings) -> None:
        self._db = db
        self._settings = settings
        self._scopes = cache(
            lambda id: consensus.scopes_of(sessions.require(db, id).about, settings.scopes)
        )
        self._statement = cache(partial(_statement_at, db))

    def events(self, subject: int, rows: Sequence[Row]) -> Iterator[Observed | Withdrawn]:
        found = queries.select(self._db, "WHERE subject = ? AND current", (subject,))
        stored = {each.id: each for each in found}
        scoped: dict[Scope, list[Mention]] = defaultdict(list)
        for mention in self._mentions(rows):
            for scope in self._scopes(mention.sources[-1].session):
                scoped[scope].append(mention)
        for scope, mentions in scoped.items():
            for made in consensus.consolidated(scope, mentions, self._settings.min_support):
                if stored.pop(made.id, None) != made:
                    yield made
        yield from (Withdrawn(id=id) for id in stored)

    def _mentions(self, rows: Sequence[Row]) -> Iterator[Mention]:
        by_key = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.place):
            by_key[row.key].append(row)
        for held in queries.standing(self._db, by_key):
            for row in by_key[held.key]:
                source = EntrySource(held.session, held.key)
                mention = partial(Mention, row.value, row.level, held.at, row.place)
                if not row.fact:
                    yield mention((source,), partial(self._statement, held.entry, row.place))
                elif (fact := queries.latest(self._db, row.fact)) and self._stands(fact, source):
                    yield mention(fact.sources, partial(_statement_of, fact), fact)

    def _stands(self, fact: Observed, last: EntrySource) -> bool:
        held = queries.standing(self._db, (source.key for source in fact.sources))
        standing = {EntrySource(each.session, each.key) for each in held}
        return fact.sources[-1] == last and standing.issuperset(fact.sources)
