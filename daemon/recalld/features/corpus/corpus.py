"""Reading the passages of any source."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import apsw
import numpy as np

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.store import sql
from recalld.core.text.terms import Term
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Ids
from recalld.features.corpus.sources import ENTRIES, OBSERVATIONS, Source
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld_protocol.common import Classification

_SCANNED_PASSAGES_MAX = 20_000


def postings(db: apsw.Connection, source: Source, expression: str, after: int = 0) -> Ids:
    """The passages that match, ascending. FTS5's own ranking would cost ten times as much."""
    clauses = f"FROM {source.index.terms}(?) WHERE rowid > ?"
    return columns.select(db, ["rowid"], clauses, (expression, after)).ravel()


def holding(db: apsw.Connection, source: Source, term: Term) -> Ids:
    """The passages that have the term, ascending. Symbols are sought only in the newest."""
    if not term.literal:
        return postings(db, source, term.expression)
    rows: list[Any] = db.execute(
        f"SELECT id, owner, piece, start, stop FROM {source.index.passages}"
        " ORDER BY id DESC LIMIT ?",
        (_SCANNED_PASSAGES_MAX,),
    ).fetchall()
    needle, found = term.forms[0], []
    for owner, passages in groupby(rows, itemgetter(1)):
        pieces, _ = _pieces(db, source, owner)
        for id, _, piece, start, stop in passages:
            if needle in pieces[piece][start : stop + len(needle) - 1]:
                found.append(id)
    return np.array(sorted(found), np.int64)


def passage_count(db: apsw.Connection, source: Source) -> int:
    count: int = db.execute(f"SELECT count(*) FROM {source.index.passages}").get
    return count


def last_passage(db: apsw.Connection, source: Source) -> int:
    """Its id, or 0. It is no count: a purge leaves gaps, which a rebuild closes."""
    return db.execute(f"SELECT max(id) FROM {source.index.passages}").get or 0


def embeddable(db: apsw.Connection, source: Source, after: int) -> Ids:
    """The ids, ascending, and the digests of the passages that get a vector."""
    clauses = f"FROM {source.index.passages} WHERE id > ? AND embeddable"
    return columns.select(db, ("id", "digest"), clauses, (after,))


def dated(db: apsw.Connection, source: Source, ids: Ids) -> Ids:
    """The ids of those of these passages that still exist, and the times of their owners."""
    clauses = f"""
        FROM json_each(?) CROSS JOIN {source.index.passages} p ON p.id = value
        CROSS JOIN {source.owners} o ON o.num = p.owner
    """
    return columns.select(db, ("p.id", "o.at"), clauses, (sql.as_json(ids.tolist()),))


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
        pieces, level = _pieces(db, source, owner)
        for digest, _, piece, start, stop in passages:
            text = pieces[piece][start:stop].strip()
            if audience.person or audience.allows(markers.level_within(text, pieces[piece], level)):
                texts[digest] = text
    return texts


def _pieces(db: apsw.Connection, source: Source, owner: int) -> tuple[list[str], Classification]:
    if source is ENTRIES:
        return [content.text_of(block) for block in sessions.blocks(db, owner)], "normal"
    if source is OBSERVATIONS:
        observed = observations.by_number(db, owner)
        return [observed.text], observed.classification
    memory = memories.by_number(db, owner)
    return [memory.content], memories.classification(db, memory)
