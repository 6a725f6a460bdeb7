"""Searching entries as evidence: every branch, pending or not, with citations."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import apsw
import trio

from recalld.core.paging import page
from recalld.core.privacy import markers
from recalld.core.store import sql
from recalld.core.text import passages, terms
from recalld.core.text.terms import Synonyms, Term
from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.sessions import content, description, handles, queries
from recalld.features.sessions.queries import Session
from recalld.features.sessions.tables import INDEX
from recalld_protocol import sessions
from recalld_protocol.entries import Hit

EXCERPT_CHARS = 600
_STEPS_BETWEEN_CHECKS = 20_000

_HOLDERS = f"""
    FROM members m JOIN sessions s ON s.num = m.session
    WHERE {IN_PROJECT} AND coalesce(s.id = :only, NOT s.excluded)
        AND coalesce(s.harness = :harness, 1)
"""
_WANTED = f"""
    EXISTS (SELECT 1 {_HOLDERS} AND m.entry = e.num)
    AND coalesce(e.role = :role, 1) AND coalesce(e.at >= :after, 1) AND coalesce(e.at < :before, 1)
"""


@dataclass(frozen=True)
class _Match:
    """`texts` gives the excerpt and the text that it is from. Most matches are never shown."""

    entry: int
    texts: Callable[[], tuple[str, str]]


def cite(db: apsw.Connection, session: Session, position: int, text: str, whole: str) -> Hit:
    """`text` is an excerpt of `whole`."""
    entry, id, line, path, active, at, role, author = db.execute(
        "SELECT entry, id, line, path, active, at, role, author"
        " FROM members JOIN entries ON num = entry WHERE session = ? AND position = ?",
        (session.num, position),
    ).get
    about = session.about
    states = {
        "abandoned": not active,
        "pending": position > session.flushed,
        "excluded": about.excluded,
        "subagent": about.subagent,
    }
    return Hit(
        text=text,
        kind="entry",
        at=sql.moment(at),
        session=about.session,
        entry=id,
        handle=handles.of(db, entry),
        role=role,
        author=author,
        harness=about.harness,
        project=description.project_of(about),
        branch=about.branch,
        path=(path or about.path) if line else None,
        line=line,
        context=about.extra_context or None,
        classification=markers.level_within(text, whole),
        labels=[label for label, holds in states.items() if holds],
    )


def whole_entry(db: apsw.Connection, key: str) -> Hit:
    """All the text of the entry with this key, as the first session to hold it has it."""
    entry, num, position = db.execute(
        "SELECT entry, session, position FROM entries JOIN members ON entry = num"
        " WHERE key = ? ORDER BY session LIMIT 1",
        (bytes.fromhex(key),),
    ).get
    text = "\n".join(piece.text for piece in content.pieces(queries.blocks(db, entry)))
    return cite(db, queries.by_number(db, num), position, text, text)


class EvidenceSearch:
    def __init__(self, db: apsw.Connection, context: Caller, params: sessions.Search) -> None:
        self._db = db
        self._params = params
        self._deadline = time.monotonic() + params.timeout_ms / 1000
        self._complete = True
        self._bindings = {
            **context.bindings,
            "only": params.session,
            "harness": params.harness,
            "role": params.role,
            "after": sql.micros_if_any(params.after),
            "before": sql.micros_if_any(params.before),
        }

    def run(self, synonyms: Synonyms) -> sessions.Evidence:
        query, mode = self._params.query, self._params.mode
        required = [] if mode == "literal" else terms.required(query, mode, synonyms)
        wanted = terms.loose_terms(query, synonyms, keep_stopwords=mode != "any")
        matches = self._ranked(required, wanted) if required else self._literal()
        found, following = page(self._in_time(matches), self._params.offset, self._params.limit)
        return sessions.Evidence([self._hit(match) for match in found], following, self._complete)

    def _in_time(self, matches: Iterator[_Match]) -> Iterator[_Match]:
        try:
            yield from matches
        except apsw.InterruptError:
            self._complete = False

    def _out_of_time(self) -> bool:
        trio.from_thread.check_cancelled()
        return time.monotonic() >= self._deadline

    def _ranked(self, required: list[str], wanted: list[Term]) -> Iterator[_Match]:
        matching, bindings = INDEX.matching(required)
        self._db.set_progress_handler(self._out_of_time, _STEPS_BETWEEN_CHECKS)
        try:
            # Sorting does all the work before the first row comes.
            rows = self._db.execute(
                f"""
                SELECT e.num, piece, start, stop
                FROM ({matching}) CROSS JOIN entries e ON e.num = owner
                WHERE {_WANTED} ORDER BY rank, e.at DESC, e.num DESC
                """,
                {**self._bindings, **bindings},
            )
        finally:
            self._db.set_progress_handler(None)
        for entry, *where in rows:
            yield _Match(entry, partial(self._passage, wanted, entry, *where))

    def _passage(
        self, wanted: list[Term], entry: int, piece: int, start: int, stop: int
    ) -> tuple[str, str]:
        text = content.text_of(queries.blocks(self._db, entry)[piece])
        return passages.excerpt(text, start, stop, wanted, EXCERPT_CHARS), text

    def _literal(self) -> Iterator[_Match]:
        """Newest first. An empty query matches every entry."""
        needle = passages.caseless(self._params.query)
        among, bindings = "entries e", dict[str, str]()
        if self._params.prefix and (required := terms.begun(self._params.query)):
            matching, bindings = INDEX.matching(required)
            among = f"({matching}) CROSS JOIN entries e ON e.num = owner"
        rows = self._db.execute(
            f"SELECT e.num FROM {among} WHERE {_WANTED} ORDER BY e.at DESC, e.num DESC",
            {**self._bindings, **bindings},
        )
        for (entry,) in rows:
            if self._out_of_time():
                raise apsw.InterruptError
            pieces = content.pieces(queries.blocks(self._db, entry))
            texts = [piece.text for piece in pieces if piece.text]
            for text in texts or [""]:
                if (at := passages.caseless(text).find(needle)) >= 0:
                    yield _Match(entry, partial(_around, text, at, len(needle)))
                    break

    def _hit(self, match: _Match) -> Hit:
        """Of the sessions that hold the entry, cite the first in which it still stands."""
        num, position = self._db.execute(
            f"SELECT s.num, m.position {_HOLDERS} AND m.entry = :entry"
            " ORDER BY m.active DESC, s.num LIMIT 1",
            {**self._bindings, "entry": match.entry},
        ).get
        return cite(self._db, queries.by_number(self._db, num), position, *match.texts())


def _around(text: str, position: int, length: int) -> tuple[str, str]:
    return passages.around(text, position, length, EXCERPT_CHARS), text
