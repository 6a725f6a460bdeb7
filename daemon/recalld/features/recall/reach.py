"""What one request may see of the store, and the rows of that."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import apsw
import numpy as np

from recalld.core.store import sql
from recalld.core.text.terms import Term
from recalld.features.callers.callers import IN_PROJECT
from recalld.features.corpus import columns, corpus, sources
from recalld.features.corpus.columns import Flags, Ids, Passages
from recalld.features.corpus.sources import (
    ENTRIES,
    INDEXED,
    MEMORIES,
    OBSERVATIONS,
    PRIMARY,
    Source,
)
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.recall import queries
from recalld.features.recall.outlines import Sizes
from recalld.features.recall.requests import Resolved
from recalld.features.recall.scopes import Scopes
from recalld.features.retention.exclusions import UNFILTERED, any_filtered
from recalld_protocol import recall

_WINDOW_PASSAGES_MAX = 20_000

_FLUSHED_OR_OWN = "(s.num = :own OR (m.position <= s.flushed AND NOT s.excluded))"
_NO_SUBAGENT = "(s.spawner IS NULL OR s.num = :own)"
_TAGGED = "s.num IN (SELECT value FROM json_each(:sessions))"
_NOT_IN_PROMPT = """iif(m.session = :own, m.position <= :dropped, NOT EXISTS (
    SELECT 1 FROM members mine WHERE mine.entry = m.entry AND mine.session = :own
        AND (mine.position > :dropped OR NOT mine.active)
))"""
_SESSION = "CROSS JOIN sessions s ON s.num = m.session"
_ENTRY = "CROSS JOIN entries e ON e.num = m.entry"
_MEMORY = f"""EXISTS (
    SELECT 1 FROM memories m
    WHERE m.num = p.owner AND m.status = 'active' AND {memories.VISIBLE}
        AND m.kind IN (SELECT value FROM json_each(:kinds))
        AND coalesce(m.at >= :after, 1) AND coalesce(m.at < :before, 1)
        AND (:memories IS NULL OR m.num IN (SELECT value FROM json_each(:memories)))
)"""
_OBSERVATION = f"""EXISTS (
    SELECT 1 FROM observations o
    WHERE o.num = p.owner AND o.kind IN (SELECT value FROM json_each(:kinds))
        AND (:sessions IS NULL OR o.num IN (SELECT value FROM json_each(:observations))
            OR o.session IN (SELECT id FROM sessions s WHERE {_TAGGED}))
        AND coalesce(o.at >= :after, 1) AND coalesce(o.at < :before, 1)
        AND {observations.VISIBLE}
)"""


class Held(NamedTuple):
    rewound: Ids
    id: Ids
    session: Ids
    position: Ids


class Reach:
    """`sources` are those that may give hits. Those `counted` tell how rare a word is."""

    def __init__(self, db: apsw.Connection, resolved: Resolved, scopes: Scopes) -> None:
        where, params, tagged = resolved.where, resolved.params, resolved.tagged
        kinds = params.kinds or recall.USUAL_KINDS
        wanted = set(map(sources.of_kind, kinds))
        self.db = db
        self._outlines = scopes.outlines
        self._common_terms = scopes.common_terms
        self._unasked = params.auto
        self.sources = [source for source in INDEXED if source in wanted]
        self.counted = INDEXED if OBSERVATIONS in wanted else PRIMARY
        self._bindings: dict[str, Any] = {
            **where.bindings,
            "dropped": resolved.dropped_through,
            "as_of": sql.micros_if_any(params.as_of),
            "after": sql.micros_if_any(params.after),
            "before": sql.micros_if_any(params.before),
            "kinds": sql.as_json(kinds),
            "sessions": tagged and sql.as_json(queries.tagged_sessions(db, tagged)),
            "memories": tagged and sql.as_json(scopes.tagged_memories(db, tagged)),
            "observations": sql.as_json(
                observations.tagged(db, tagged) if tagged and OBSERVATIONS in wanted else ()
            ),
        }
        # These are asked of every entry that is looked at, so only those that can fail are.
        of_session = _those({IN_PROJECT: not where.everywhere, _TAGGED: tagged})
        of_entry = _those(
            {"e.at <= :as_of": params.as_of, "e.at >= :after": params.after}
            | {"e.at < :before": params.before}
        )
        unasked = _those(
            {"m.active": params.auto, _NO_SUBAGENT: params.auto}
            | {_NOT_IN_PROMPT: params.auto and where.session}
        )
        self._open = " AND ".join((*unasked, _FLUSHED_OR_OWN, *of_session, *of_entry))
        self._filtered = any_filtered(db)
        entry = f"""EXISTS (
            SELECT 1 FROM members m {_SESSION} {_ENTRY if of_entry or self._filtered else ""}
            WHERE m.entry = p.owner AND {self._open} AND {UNFILTERED if self._filtered else 1}
        )"""
        # Each holds for a passage `p` that the request may see.
        self._admitted = {MEMORIES: _MEMORY, ENTRIES: entry, OBSERVATIONS: _OBSERVATION}
        self.scope = None
        if of_session:
            clauses = f"FROM sessions s WHERE {' AND '.join(of_session)}"
            self.scope = scopes.of(db, *self._select(("num", "size"), clauses))

    def admitted(self, source: Source, by: Literal["id", "digest"], values: Ids) -> Ids:
        """Ids, owners and digests of those that may be seen, in order. For a digest, the newest."""
        passages, admitted = source.index.passages, self._admitted[source]
        if by == "id":
            found = f"{passages} p ON p.id = wanted.value WHERE {admitted}"
        else:
            found = f"""{passages} p ON p.id = (
                SELECT p.id FROM {passages} p WHERE p.digest = wanted.value AND {admitted}
                ORDER BY p.id DESC LIMIT 1
            )"""
        clauses = f"FROM json_each(:values) wanted CROSS JOIN {found}"
        return self._select(("p.id", "p.owner", "p.digest"), clauses, values=values)

    def passages(self, source: Source, ids: Ids) -> Passages:
        """Passages that may be seen, given in ascending order."""
        if source is ENTRIES:
            names = (str(source.number), *columns.OF_PASSAGE, *columns.OF_ENTRY)
            return Passages(*self._held(ids, names)[1:])
        blanks = ["0"] * (len(columns.OF_ENTRY) - 1)
        names = (str(source.number), *columns.OF_PASSAGE, "o.at", *blanks)
        clauses = f"""
            FROM json_each(:ids) j CROSS JOIN {source.index.passages} p ON p.id = j.value
            CROSS JOIN {source.owners} o ON o.num = p.owner
        """
        return Passages(*self._select(names, clauses, ids=ids))

    def held(self, ids: Ids) -> Held:
        """Those of some entries' passages that may be seen, ascending."""
        return Held(*self._held(ids, ("p.id", "m.session", "m.position")))

    def holding(self, source: Source, term: Term) -> Ids:
        """The passages that have the term, ascending, whoever may see them."""
        if source is ENTRIES:
            return self._common_terms.holding(self.db, term)
        return corpus.holding(self.db, source, term)

    def said_sizes(self, passages: int) -> Sizes:
        return self._outlines.sizes(self.db, passages)

    def said_in(self, sessions: Ids) -> Passages:
        """All that was said in them, in order. Not all of it may be seen."""
        clauses = "FROM json_each(:nums) CROSS JOIN sessions ON num = value"
        return self._outlines.of(self.db, *self._select(("num", "size"), clauses, nums=sessions))

    def in_view(self, said: Passages) -> Flags:
        """A quick first cut, by time and position alone. Only `held` has the last word."""
        bound, own = self._bindings, said.session == self._bindings["own"]
        clauses = "FROM json_each(:nums) CROSS JOIN sessions ON num = value"
        nums, flushed = self._select(("num", "flushed"), clauses, nums=np.unique(said.session))
        seen: Flags = own | (said.position <= flushed[nums.searchsorted(said.session)])
        if self._unasked:
            seen &= ~own | (said.position <= bound["dropped"])
        for name, holds in (
            ("as_of", operator.le),
            ("after", operator.ge),
            ("before", operator.lt),
        ):
            if bound[name] is not None:
                seen &= holds(said.at, bound[name])
        return seen

    def by_author(self, owners: Ids, author: str) -> Ids:
        """Those of the entries that the author said, in order."""
        clauses = "FROM json_each(:owners) CROSS JOIN entries ON num = value WHERE author = :author"
        return self._select(["num"], clauses, owners=owners, author=author).ravel()

    def dated(self, source: Source, start: int, end: int) -> Ids:
        """The ids and digests of the passages from a span of time that may be seen."""
        clauses = f"""FROM (
            SELECT p.id, p.digest FROM {source.owners} o
            CROSS JOIN {source.index.passages} p ON p.owner = o.num
            WHERE o.at >= :start AND o.at < :end AND p.embeddable AND {self._admitted[source]}
            LIMIT {_WINDOW_PASSAGES_MAX}
        )"""
        return self._select(("id", "digest"), clauses, start=start, end=end)

    def _held(self, ids: Ids, names: Sequence[str]) -> Ids:
        """Whether each was rewound, and then the named columns.

        An entry in several sessions is taken from the first in which it still stands.
        """
        clauses = f"""
            FROM json_each(:ids) j CROSS JOIN {ENTRIES.index.passages} p ON p.id = j.value
            CROSS JOIN members m ON m.entry = p.owner {_SESSION} {_ENTRY}
            WHERE {self._open} AND {UNFILTERED if self._filtered else 1}
        """
        found = self._select(("NOT m.active", *names), clauses, ids=ids)
        id, session = (found[1 + names.index(name)] for name in ("p.id", "m.session"))
        order = np.lexsort((session, found[0], id))
        return found[:, order[columns.firsts(id[order])]]

    def _select(self, names: Sequence[str], clauses: str, **own: Any) -> Ids:
        for name, value in own.items():
            own[name] = sql.as_json(value.tolist()) if isinstance(value, np.ndarray) else value
        return columns.select(self.db, names, clauses, self._bindings | own)


def _those(conditions: dict[str, object]) -> list[str]:
    return [condition for condition, applies in conditions.items() if applies]
