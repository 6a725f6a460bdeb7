"""Ranking the chunks of one index. Scores depend on its files alone, not on its history."""

import heapq
import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import apsw

from recalld.core.store import sql
from recalld.core.store.text_index import TextIndex
from recalld.core.text import terms
from recalld.features.codebase.mentions import Mentions, is_code
from recalld.features.codebase.tables import BODIES, NAMES

# For a prompt, a word in more passages than this says too little to be worth its time.
COMMON_PASSAGES = 1000
_NAMESAKES_MAX = 50
_CHUNKS_OF_A_NAMED_FILE = 3

_NAMED_LINE = 120
_DECLARATION = 80
_NAMED_FILE = 40
_USE = 10
_WORD_IN_NAME = 1.5


@dataclass(frozen=True)
class RankedChunk:
    """`size` and `content_hash` are those of the file when it was indexed."""

    score: float
    path: str
    first: int
    last: int
    symbol: str | None
    declares: bool
    size: int
    content_hash: str


def counts(db: apsw.Connection) -> dict[str, int]:
    files, size = db.execute(
        "SELECT count(*), total(size) FROM files WHERE content_hash IS NOT NULL"
    ).get
    return {"files": files, "bytes": int(size), "chunks": _chunk_count(db)}


def ranked(db: apsw.Connection, mentions: Mentions, limit: int, *, auto: bool) -> list[RankedChunk]:
    """The best chunks. For `auto`, only those that are named, or are about the prompt's topics."""
    scores, relevant = _by_topics(db, mentions, auto)
    named: dict[int, float] = defaultdict(float)
    for path, line in mentions.paths:
        for chunk, score in _in_file(db, path, line, scores):
            named[chunk] = max(named[chunk], score)
    for identifier in mentions.identifiers:
        for chunk, score in _by_identifier(db, identifier):
            named[chunk] += score
    totals = {chunk: round(scores[chunk] + named[chunk], 3) for chunk in {*relevant, *named}}
    worst = min(heapq.nlargest(limit, totals.values()), default=0)
    rows = db.execute(
        """
        SELECT c.num, f.path, first, last, symbol, declares IS NOT NULL, size, content_hash
        FROM json_each(?) CROSS JOIN chunks c ON c.num = value JOIN files f ON f.num = c.file
        """,
        (sql.as_json(chunk for chunk, score in totals.items() if score >= worst),),
    )
    best = heapq.nsmallest(limit, rows, key=lambda row: (-totals[row[0]], row[1:3]))
    return [RankedChunk(totals[row[0]], *row[1:]) for row in best]


def _by_topics(
    db: apsw.Connection, mentions: Mentions, auto: bool
) -> tuple[dict[int, float], list[int]]:
    """Each word counts by its rarity, and for more in a chunk's symbol or file name."""
    total = _chunk_count(db)
    scores: dict[int, float] = defaultdict(float)
    matched: Counter[int] = Counter()
    by_name: set[int] = set()
    for topic in mentions.topics:
        bodies = _holders(db, BODIES, topic.expression, bounded=auto)
        names = _holders(db, NAMES, topic.expression, bounded=auto)
        for holders, weight in ((bodies, 1), (names, _WORD_IN_NAME)):
            worth = weight * math.log(1 + total / max(len(holders), 1))
            for chunk in holders:
                scores[chunk] += worth
        matched.update(bodies | names)
        by_name |= names
    if not auto:
        return scores, list(matched)
    # Two words and half of those asked, up to four; one more if the chunk is not named after any.
    enough = max(2, min(math.ceil(len(mentions.topics) / 2), 4))
    return scores, [
        chunk for chunk, count in matched.items() if count >= enough + (chunk not in by_name)
    ]


def _in_file(
    db: apsw.Connection, path: str, line: int, scores: dict[int, float]
) -> list[tuple[int, float]]:
    """A name that several files have is worth less."""
    files = [
        num
        for num, known in db.execute(
            "SELECT num, path FROM files WHERE name = ?", (path.rpartition("/")[2],)
        )
        if f"/{known}".endswith(f"/{path}") or path.endswith(f"/{known}")
    ]
    found: list[tuple[int, float]] = []
    for file in files if len(files) <= _NAMESAKES_MAX else ():
        rows = list(db.execute("SELECT num, first, last FROM chunks WHERE file = ?", (file,)))
        at_line = [(num, _NAMED_LINE) for num, first, last in rows if first <= line <= last]
        best = sorted(rows, key=lambda row: (-scores[row[0]], row[1]))[:_CHUNKS_OF_A_NAMED_FILE]
        chosen = at_line or [(row[0], _NAMED_FILE) for row in best]
        found += [(num, score / math.sqrt(len(files))) for num, score in chosen]
    return found


def _by_identifier(db: apsw.Connection, identifier: str) -> list[tuple[int, float]]:
    """Its declarations or, if there are none, the chunks that use it."""
    name = identifier.rpartition(".")[2]
    query = "SELECT c.num, path, symbol FROM chunks c JOIN files f ON f.num = file"
    rows = list(db.execute(f"{query} WHERE declares = ?", (name,)))
    wanted = f".{identifier}".lower()
    declared = [num for num, *place in rows if _qualified(*place).endswith(wanted)]
    if not declared and is_code(name):
        declared = [row[0] for row in rows]
    if declared:
        share = _DECLARATION / math.sqrt(len(declared))
        return [(chunk, share) for chunk in declared] if len(declared) <= _NAMESAKES_MAX else []
    spelled = terms.required(name, "phrase", {}) if is_code(name) else []
    users = _holders(db, BODIES, spelled[0], bounded=True) if spelled else set()
    return [(chunk, _USE) for chunk in users] if len(users) <= _NAMESAKES_MAX else []


def _qualified(path: str, symbol: str) -> str:
    return f".{path.rsplit('.', 1)[0].replace('/', '.')}.{symbol}".lower()


def _holders(db: apsw.Connection, index: TextIndex, expression: str, *, bounded: bool) -> set[int]:
    """The chunks that match; none if that is `bounded` and they are many."""
    counted = f"SELECT count(*) FROM (SELECT 1 FROM {index.terms}(?) LIMIT {COMMON_PASSAGES + 1})"
    if bounded and db.execute(counted, (expression,)).get > COMMON_PASSAGES:
        return set()
    # As one value, because each row that SQLite returns costs a turn at the GIL.
    owners = db.execute(
        f"SELECT group_concat(owner, ' ') FROM {index.terms}(?) t"
        f" JOIN {index.passages} p ON p.id = t.rowid",
        (expression,),
    ).get
    return set(map(int, (owners or "").split()))


def _chunk_count(db: apsw.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM chunks").get)
