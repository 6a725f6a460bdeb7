"""Reading the passages of any source."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import apsw

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.store import sql
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Ids
from recalld.features.corpus.sources import ENTRIES, OBSERVATIONS, Source
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld_protocol.common import Classification


def postings(db: apsw.Connection, source: Source, expression: str) -> Ids:
    """The passages that match, ascending. FTS5's own ranking would cost ten times as much."""
    return columns.select(db, ["rowid"], f"FROM {source.index.terms}(?)", (expression,)).ravel()


def passage_count(db: apsw.Connection, source: Source) -> int:
    return db.execute(f"SELECT max(id) FROM {source.index.passages}").get or 0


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
