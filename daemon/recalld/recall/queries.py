"""The SQL of recall: what a request may see, and the rows of its candidates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, get_args

import apsw
import msgspec

from recalld.audience import Audience
from recalld.index import TextIndex
from recalld.memory import queries as memories
from recalld.memory import tables as memory_tables
from recalld.observations import queries as observations
from recalld.observations import tables as observation_tables
from recalld.recall.events import Injected
from recalld.recall.scopes import Ids as Ids
from recalld.recall.scopes import Scope, Scopes, numbers
from recalld.sessions import content, rules
from recalld.sessions import queries as sessions
from recalld.sessions import tables as session_tables
from recalld.sessions.context import IN_PROJECT, Context
from recalld.sessions.withholding import UNFILTERED, any_filtered
from recalld.store import sql
from recalld.tags import TagFilter
from recalld.text import markers
from recalld_protocol.common import Classification
from recalld_protocol.entries import HitKind
from recalld_protocol.observations import DerivedKind

REPEATS_COUNTED = 10
_WINDOW_PASSAGES_MAX = 20_000

# `m` is a member of the session `s`, and `e` its entry.
_OPEN = f"""
    {IN_PROJECT} AND (s.num = :own OR (m.position <= s.flushed AND NOT s.excluded))
    AND (:sessions IS NULL OR s.num IN (SELECT value FROM json_each(:sessions)))
    AND coalesce(e.at <= :as_of, 1) AND coalesce(e.at >= :after, 1) AND coalesce(e.at < :before, 1)
    AND (NOT :auto OR (m.active AND NOT EXISTS (
        SELECT 1 FROM members mine WHERE mine.entry = m.entry AND mine.session = :own
            AND (mine.position > :compacted OR NOT mine.active)
    )))
"""
_MEMBERS = (
    "members m CROSS JOIN sessions s ON s.num = m.session CROSS JOIN entries e ON e.num = m.entry"
)
_ENTRY_COLUMNS = "e.num, e.at, s.num, m.position, m.active, e.role, e.author, e.prose, e.traits"


@dataclass(frozen=True, eq=False)
class Source:
    """One table of texts. `admitted` holds for a passage `p` that the request may see."""

    name: str
    index: TextIndex
    owners: str
    admitted: str


MEMORIES = Source(
    "memory",
    memory_tables.INDEX,
    "memories",
    f"""EXISTS (
        SELECT 1 FROM memories m
        WHERE m.num = p.owner AND m.status = 'active' AND {memories.VISIBLE}
            AND m.kind IN (SELECT value FROM json_each(:kinds))
            AND coalesce(m.at >= :after, 1) AND coalesce(m.at < :before, 1)
            AND (:memories IS NULL OR m.num IN (SELECT value FROM json_each(:memories)))
    )""",
)
ENTRIES = Source(
    "entry",
    session_tables.INDEX,
    "entries",
    f"EXISTS (SELECT 1 FROM {_MEMBERS} WHERE m.entry = p.owner AND {_OPEN} AND {UNFILTERED})",
)
OBSERVATIONS = Source(
    "observation",
    observation_tables.INDEX,
    "observations",
    f"""EXISTS (
        SELECT 1 FROM observations o
        WHERE o.num = p.owner AND o.kind IN (SELECT value FROM json_each(:kinds))
            AND (:sessions IS NULL OR o.num IN (SELECT value FROM json_each(:observations))
                OR o.session IN (
                    SELECT id FROM sessions WHERE num IN (SELECT value FROM json_each(:sessions))
                ))
            AND coalesce(o.at >= :after, 1) AND coalesce(o.at < :before, 1)
            AND {observations.VISIBLE}
    )""",
)
# How rare a word is goes by these alone, so that observations change no other hit's score.
SOURCES = (MEMORIES, ENTRIES)
INDEXED = (*SOURCES, OBSERVATIONS)
_OF_KIND = {"entry": ENTRIES, **dict.fromkeys(get_args(DerivedKind), OBSERVATIONS)}


class Item(msgspec.Struct, frozen=True, gc=False):
    """A memory's revision, an observation, or an entry as one session holds it."""

    num: int
    at: int
    session: int = 0
    position: int = 0
    active: bool = True
    role: str | None = None
    author: str | None = None
    prose: int = 0
    traits: int = 0
    derived: bool = False

    @property
    def source(self) -> Source:
        return ENTRIES if self.session else OBSERVATIONS if self.derived else MEMORIES


class Reach:
    """One request's view of the store."""

    def __init__(
        self,
        db: apsw.Connection,
        context: Context,
        kinds: Sequence[HitKind],
        tagged: TagFilter | None,
        as_of: datetime | None,
        *,
        auto: bool,
        after: datetime | None = None,
        before: datetime | None = None,
        dropped_through: int | None = None,
    ) -> None:
        """The model sees its session after the last compaction, or after `dropped_through`."""
        if dropped_through is None:
            dropped_through = context.session.compacted if context.session else 0
        self.db = db
        self.settings = context.settings
        self.scope: Scope | None = None
        self._filtered = any_filtered(db)
        wanted = {_OF_KIND.get(kind, MEMORIES) for kind in kinds}
        self.sources = [source for source in INDEXED if source in wanted]
        self.counted = INDEXED if OBSERVATIONS in wanted else SOURCES
        self._bindings = {
            **context.bindings,
            "compacted": dropped_through,
            "as_of": as_of and sql.micros(as_of),
            "after": after and sql.micros(after),
            "before": before and sql.micros(before),
            "auto": auto,
            "kinds": sql.as_json(kinds),
            "sessions": tagged and sql.as_json(_tagged_sessions(db, tagged)),
            "memories": tagged and sql.as_json(_tagged_memories(db, tagged)),
            "observations": sql.as_json(
                observations.tagged(db, tagged) if tagged and OBSERVATIONS in wanted else ()
            ),
        }

    def narrow(self, scopes: Scopes) -> None:
        """Find out whether the request can see only a small part of all history."""
        if not self._bindings["everywhere"] or self._bindings["sessions"]:
            sessions = self._rows(
                f"""
                SELECT num, size FROM sessions s WHERE {IN_PROJECT}
                    AND (:sessions IS NULL OR num IN (SELECT value FROM json_each(:sessions)))
                """
            )
            self.scope = scopes.of(self.db, sessions)

    def admitted(
        self, source: Source, by: Literal["id", "digest"], values: Ids
    ) -> list[tuple[int, int, int]]:
        """The id, owner and digest of each passage that may be seen; for a digest, the newest."""
        passages = source.index.passages
        return self._rows(
            f"""
            SELECT found.id, found.owner, found.digest FROM json_each(:values) wanted
            CROSS JOIN {passages} found ON found.id = (
                SELECT p.id FROM {passages} p WHERE p.{by} = wanted.value AND {source.admitted}
                ORDER BY p.id DESC LIMIT 1
            )
            """,
            values=sql.as_json(values.tolist()),
        )

    def items(self, source: Source, owners: Iterable[int]) -> list[Item]:
        """An entry in several sessions is taken from the first in which it still stands."""
        if source is not ENTRIES:
            rows = self._rows(
                f"SELECT num, at FROM {source.owners}"
                " WHERE num IN (SELECT value FROM json_each(:owners))",
                owners=sql.as_json(owners),
            )
            return [Item(num, at, derived=source is OBSERVATIONS) for num, at in rows]
        query = f"""
            SELECT {_ENTRY_COLUMNS} FROM json_each(:owners) CROSS JOIN {_MEMBERS}
            WHERE m.entry = value AND {_OPEN} ORDER BY m.active, s.num DESC
        """
        return list(
            {row[0]: Item(*row) for row in self._rows(query, owners=sql.as_json(owners))}.values()
        )

    def at_places(self, places: Iterable[tuple[int, int]]) -> list[Item]:
        query = f"""
            SELECT {_ENTRY_COLUMNS} FROM json_each(:places) CROSS JOIN {_MEMBERS}
            WHERE m.session = value >> 32 AND m.position = value & 0xffffffff AND {_OPEN}
        """
        packed = sql.as_json(session << 32 | position for session, position in places)
        return [Item(*row) for row in self._rows(query, places=packed)]

    def passages(
        self, source: Source, owners: Iterable[int], chosen: Iterable[int]
    ) -> list[tuple[int, ...]]:
        """Of each owner, its first passages and those `chosen`."""
        return self._rows(
            f"""
            SELECT id, owner, piece, start, stop, content, digest FROM {source.index.passages} p
            WHERE owner IN (SELECT value FROM json_each(:owners))
                AND (embeddable OR +id IN (SELECT value FROM json_each(:chosen)))
                AND {source.admitted if self._filtered else 1}
            """,
            owners=sql.as_json(owners),
            chosen=sql.as_json(chosen),
        )

    def dated(self, source: Source, start: int, end: int) -> tuple[Ids, Ids]:
        """The ids and digests of the passages from a span of time that may be seen."""
        return _columns(
            self.db,
            f"""
            SELECT p.id, p.digest FROM {source.owners} o
            CROSS JOIN {source.index.passages} p ON p.owner = o.num
            WHERE o.at >= :start AND o.at < :end AND p.embeddable AND {source.admitted}
            LIMIT {_WINDOW_PASSAGES_MAX}
            """,
            {**self._bindings, "start": start, "end": end},
        )

    def _rows(self, query: str, **bindings: Any) -> list[Any]:
        return self.db.execute(query, {**self._bindings, **bindings}).fetchall()


def _tagged_sessions(db: apsw.Connection, tagged: TagFilter) -> list[int]:
    found = sessions.select(db, "")
    return [
        each.num
        for each in found
        if tagged.admits(each.about.tags, rules.all_automatic_tags(each.about))
    ]


def _tagged_memories(db: apsw.Connection, tagged: TagFilter) -> list[int]:
    found = (
        (num, memories.decode(record))
        for num, record in db.execute("SELECT num, record FROM memories")
    )
    return [num for num, memory in found if tagged.admits(memory.tags, memory.auto_tags)]


def postings(db: apsw.Connection, source: Source, expression: str) -> Ids:
    """The passages that match, ascending. FTS5's own ranking would cost ten times as much."""
    return numbers(
        db.execute(f"SELECT group_concat(rowid) FROM {source.index.terms}(?)", (expression,)).get
    )


def passage_count(db: apsw.Connection, source: Source) -> int:
    return db.execute(f"SELECT max(id) FROM {source.index.passages}").get or 0


def repeats(db: apsw.Connection, digests: Iterable[int]) -> dict[int, int]:
    """In how many entries each passage stands, counting only so far."""
    query = f"""
        SELECT value, (SELECT count(*) FROM (
            SELECT DISTINCT owner FROM {ENTRIES.index.passages}
            WHERE digest = value LIMIT {REPEATS_COUNTED}
        )) FROM json_each(?)
    """
    return dict(db.execute(query, (sql.as_json(digests),)).fetchall())  # type: ignore[arg-type]


def authors(db: apsw.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM authors")]


def embeddable(db: apsw.Connection, source: Source, after: int) -> tuple[Ids, Ids]:
    query = (
        f"SELECT id, digest FROM {source.index.passages} WHERE id > ? AND embeddable ORDER BY id"
    )
    return _columns(db, query, (after,))


def passage_texts(
    db: apsw.Connection, source: Source, ids: list[int], audience: Audience
) -> dict[int, str]:
    """Texts by digest. They lack what the embedder may not be sent."""
    rows: list[Any] = db.execute(
        f"SELECT digest, owner, piece, start, stop FROM {source.index.passages}"
        " WHERE id IN (SELECT value FROM json_each(?)) ORDER BY owner",
        (sql.as_json(ids),),
    ).fetchall()
    texts: dict[int, str] = {}
    for owner, passages in groupby(rows, itemgetter(1)):
        level: Classification = "normal"
        if source is ENTRIES:
            pieces = [content.text_of(block) for block in sessions.blocks(db, owner)]
        elif source is OBSERVATIONS:
            observed = observations.by_number(db, owner)
            pieces, level = [observed.text], observed.classification
        else:
            memory = memories.by_number(db, owner)
            pieces, level = [memory.content], memories.classification(db, memory)
        for digest, _, piece, start, stop in passages:
            text = pieces[piece][start:stop].strip()
            if audience.person or audience.allows(markers.level_within(text, pieces[piece], level)):
                texts[digest] = text
    return texts


def injections(
    db: apsw.Connection, session: str, compactions: int | None = None
) -> list[tuple[datetime, Injected]]:
    """All of a session's, or those since its compaction of that number."""
    rows = db.execute(
        "SELECT at, event FROM injections"
        " WHERE session = ? AND coalesce(compactions = ?, 1) ORDER BY seq",
        (session, compactions),
    )
    return [(sql.moment(at), msgspec.json.decode(event, type=Injected)) for at, event in rows]


def _columns(db: apsw.Connection, query: str, bindings: Any) -> tuple[Ids, Ids]:
    ids, digests = db.execute(
        f"SELECT group_concat(id), group_concat(digest) FROM ({query})", bindings
    ).get
    return numbers(ids), numbers(digests)
