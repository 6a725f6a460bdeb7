"""What recall reads of the store, whoever asks."""

from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import apsw
import msgspec

from recalld.audience import Audience
from recalld.memory import queries as memories
from recalld.observations import queries as observations
from recalld.recall import columns
from recalld.recall.columns import Ids
from recalld.recall.events import Injected
from recalld.recall.sources import ENTRIES, OBSERVATIONS, Source
from recalld.sessions import content, rules
from recalld.sessions import queries as sessions
from recalld.store import sql
from recalld.tags import TagFilter
from recalld.text import markers
from recalld_protocol.common import Classification

_REPEATS_MIN = 10


def tagged_sessions(db: apsw.Connection, tagged: TagFilter) -> list[int]:
    return [
        each.num
        for each in sessions.select(db, "")
        if tagged.admits(each.about.tags, rules.all_automatic_tags(each.about))
    ]


def postings(db: apsw.Connection, source: Source, expression: str) -> Ids:
    """The passages that match, ascending. FTS5's own ranking would cost ten times as much."""
    return columns.select(db, ["rowid"], f"FROM {source.index.terms}(?)", (expression,)).ravel()


def passage_count(db: apsw.Connection, source: Source) -> int:
    return db.execute(f"SELECT max(id) FROM {source.index.passages}").get or 0


def repeated(db: apsw.Connection, digests: Ids) -> Ids:
    """Those of the passages that stand in many entries."""

    def many(what: str) -> str:
        return f"""(
            SELECT {what} FROM {ENTRIES.index.passages} WHERE digest = value
            LIMIT 1 OFFSET {_REPEATS_MIN - 1}
        )"""

    # The first condition needs only the index, and rarely holds.
    clauses = f"FROM json_each(?) WHERE {many('1')} AND {many('DISTINCT owner')}"
    return columns.select(db, ["value"], clauses, (sql.as_json(digests.tolist()),)).ravel()


def entry_keys(db: apsw.Connection, nums: list[int]) -> dict[int, str]:
    query = "SELECT num, e.key FROM json_each(?) j CROSS JOIN entries e ON num = j.value"
    return {num: key.hex() for num, key in db.execute(query, (sql.as_json(nums),))}


def authors(db: apsw.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM authors")]


def embeddable(db: apsw.Connection, source: Source, after: int) -> Ids:
    """The ids, ascending, and the digests of the passages that get a vector."""
    clauses = f"FROM {source.index.passages} WHERE id > ? AND embeddable"
    return columns.select(db, ("id", "digest"), clauses, (after,))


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
