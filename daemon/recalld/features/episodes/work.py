"""Finding episodes by their files, commits or time, and reading what each of their turns did."""

import os
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import apsw

from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.episodes import cutting, tables, written
from recalld.features.episodes.cutting import Committed, Edit, Turn
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import ToolCall


class Span(NamedTuple):
    """An episode, by its number, its session's, its positions there and the time of its end."""

    num: int
    session: int
    first: int
    last: int
    at: int


_BEGAN = """(
    SELECT e.at FROM members m JOIN entries e ON e.num = m.entry
    WHERE (m.session, m.position) = (p.session, p.first)
)"""
# `found` has rows of `delegated_work`. A subagent may have been started by another.
_DELEGATING = f"""
    above (label, at, entry, session, spawner) AS (
        SELECT label, at, entry, s.num, s.spawner FROM found JOIN sessions s ON s.num = session
        WHERE NOT s.excluded
        UNION SELECT label, at, entry, s.num, s.spawner FROM above JOIN sessions s
        ON s.id = above.spawner
    ),
    delegating (label, episode) AS (
        SELECT label, (
            SELECT max(p.num) FROM episodes p WHERE p.session = a.session AND {_BEGAN} <= a.at
        ) FROM above a WHERE spawner IS NULL
    )
"""
_LABELLED = f"""
    SELECT DISTINCT label, {IN_PROJECT}, p.num, p.session, p.first, p.last, p.at
    FROM (SELECT * FROM own UNION ALL SELECT * FROM delegating)
    JOIN episodes p ON p.num = episode JOIN sessions s ON s.num = p.session WHERE NOT s.excluded
"""
_OF_SUBAGENTS = """
    WITH RECURSIVE below (num, id) AS (
        SELECT num, id FROM sessions WHERE spawner = :id AND NOT excluded
        UNION SELECT s.num, s.id FROM below JOIN sessions s ON s.spawner = below.id
        WHERE NOT s.excluded
    )
    SELECT DISTINCT at, entry, call, path, hash, subject
    FROM below JOIN delegated_work w ON w.session = below.num
    WHERE at >= :began AND NOT EXISTS (
        SELECT 1 FROM episodes p WHERE session = :num AND first > :last AND {began} <= w.at
    ) AND NOT EXISTS (SELECT 1 FROM members WHERE entry = w.entry AND session = :num)
    ORDER BY at
""".replace("{began}", _BEGAN)


def editing(db: apsw.Connection, where: Caller, part: str) -> list[tuple[str, bool, Span]]:
    """For each edited path that has this `part`: whether it is in the project, and the episode."""
    query = f"""
        WITH RECURSIVE own AS (
            SELECT path AS label, episode FROM episode_files WHERE instr(path, :part)
        ),
        found AS (SELECT path AS label, * FROM delegated_work WHERE instr(path, :part)),
        {_DELEGATING} {_LABELLED}
    """
    rows = db.execute(query, {**where.bindings, "part": part})
    return [(path, bool(inside), Span(*span)) for path, inside, *span in rows]


def committing(db: apsw.Connection, where: Caller) -> list[tuple[str, str, bool, Span]]:
    """Each commit's hash and subject, whether it was made in the project, and its episode."""
    label = "hash || ' ' || subject AS label"
    query = f"""
        WITH RECURSIVE own AS (SELECT {label}, episode FROM episode_commits),
        found AS (SELECT {label}, * FROM delegated_work WHERE hash NOT NULL),
        {_DELEGATING} {_LABELLED}
    """
    rows = (
        (label.partition(" "), inside, span)
        for label, inside, *span in db.execute(query, where.bindings)
    )
    return [(hash, subject, bool(inside), Span(*span)) for (hash, _, subject), inside, span in rows]


def during(db: apsw.Connection, where: Caller, after: int, before: int) -> list[Span]:
    """The user's episodes in the project that reach into this time, the latest first."""
    query = f"""
        SELECT p.num, p.session, p.first, p.last, p.at
        FROM sessions s JOIN episodes p ON p.session = s.num
        WHERE s.updated_at >= :after AND NOT s.excluded AND s.author IS NULL AND {IN_PROJECT}
            AND p.at >= :after AND {_BEGAN} < :before
        ORDER BY p.at DESC, s.num
    """
    rows = db.execute(query, {**where.bindings, "after": after, "before": before})
    return [Span(*row) for row in rows]


def fruitful(db: apsw.Connection, where: Caller) -> list[Span]:
    """Those with a conclusion, a commit or an edit, the latest first. A fork's copy counts once."""
    query = f"""
        WITH found AS (
            SELECT p.num, p.session, p.first, p.last, p.at,
                row_number() OVER (PARTITION BY m.entry ORDER BY p.at DESC, s.num) AS copy
            FROM sessions s JOIN episodes p ON p.session = s.num
            JOIN members m ON (m.session, m.position) = (p.session, p.first)
            WHERE NOT s.excluded AND {IN_PROJECT}
                AND (p.topics OR CAST(p.outline AS TEXT) -> 'files' NOT NULL)
        )
        SELECT num, session, first, last, at FROM found WHERE copy = 1 ORDER BY at DESC, num DESC
    """
    return [Span(*row) for row in db.execute(query, where.bindings)]


def turns(db: apsw.Connection, session: Session, span: Span) -> list[Turn]:
    """With what the session's subagents did meanwhile."""
    found = cutting.turns(list(tables.steps(db, session, span.first, span.last)), session.about)
    began = [turn.began for turn in found]
    if not began:
        return []
    own: dict[str, str | int] = {"id": session.about.session, "num": session.num}
    own |= {"began": began[0], "last": span.last}
    for at, entry, call, path, hash, subject in db.execute(_OF_SUBAGENTS, own):
        turn = found[bisect_right(began, at) - 1]
        if path:
            turn.edits.append(Edit(path, at, entry, call))
        else:
            turn.commits.append(Committed(hash, subject, at, entry))
    return found


def text_of(db: apsw.Connection, edits: Iterable[Edit]) -> str:
    """What these edits wrote. It may be classified, so it is compared and never shown."""
    return "\n".join(
        written.added(block.arguments, os.path.basename(edit.path))
        for edit in edits
        for block in sessions.blocks(db, edit.entry)
        if isinstance(block, ToolCall) and block.id == edit.call
    )


def files_around(db: apsw.Connection, session: str | None, entry: str | None) -> list[str]:
    """Those that the episode of the entry with this id edited."""
    query = """
        SELECT f.value FROM sessions s JOIN member_ids i ON i.session = s.num
        JOIN episodes p ON p.session = s.num AND i.position BETWEEN p.first AND p.last
        JOIN json_each(CAST(p.outline AS TEXT), '$.files') f WHERE s.id = ? AND i.id = ?
    """
    return [path for (path,) in db.execute(query, (session, entry))]
