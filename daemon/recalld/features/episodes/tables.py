"""The episodes of each session's active branch, as far as it is flushed.

A flush cuts again from the last episode on, or from the first that a rewind or a new policy has
changed. Episodes go to any provider, so they hold no text that is marked.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.privacy.audience import UNMARKED
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Projection, Stamp
from recalld.features.episodes import cutting
from recalld.features.episodes.cutting import Episode, Step
from recalld.features.sessions import content, corrections
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import session_numbers
from recalld.features.sessions.events import Corrected, Flushed, Moved
from recalld.features.sessions.filters import EVERYTHING
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Text, ToolCall, ToolResult

_SCHEMA = """
CREATE TABLE episodes (
    num INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    at INTEGER NOT NULL,
    topics INTEGER NOT NULL,
    policy BLOB NOT NULL,
    outline BLOB NOT NULL
);
CREATE INDEX episodes_by_session ON episodes (session, first, at, topics);
CREATE TABLE episode_files (
    path TEXT NOT NULL, episode INTEGER NOT NULL, PRIMARY KEY (path, episode)
) WITHOUT ROWID;
CREATE TABLE episode_commits (episode INTEGER NOT NULL, hash TEXT NOT NULL, subject TEXT NOT NULL);
CREATE INDEX commits_by_episode ON episode_commits (episode);
CREATE TABLE request_shapes (
    shape INTEGER, entry INTEGER, session INTEGER, PRIMARY KEY (shape, entry, session)
) WITHOUT ROWID;
CREATE VIRTUAL TABLE episode_topics USING fts5 (
    topics, content = '', contentless_delete = 1, detail = none, tokenize = ascii
);
CREATE VIEW episode_spans AS SELECT num, session, first, last, at FROM episodes;
CREATE VIEW edited_files AS SELECT path, episode FROM episode_files;
CREATE VIEW made_commits AS SELECT rowid AS num, episode, hash, subject FROM episode_commits;
"""

_STANDING = """
SELECT e.first FROM episodes e JOIN members m ON (m.session, m.position) = (e.session, e.last)
WHERE e.session = ? AND m.active AND e.policy = ? ORDER BY e.first DESC LIMIT 1
"""
_STEPS = """
SELECT m.position, m.entry, e.at, e.role FROM members m JOIN entries e ON e.num = m.entry
WHERE m.session = ? AND m.position BETWEEN ? AND ? AND m.active ORDER BY m.position
"""


def _cut_again(db: apsw.Connection, event: Flushed | Moved | Corrected, _: Stamp) -> None:
    session = sessions.require(db, event.session)
    if session.about.subagent:
        return
    policy = msgspec.json.encode(session.policy)
    start = db.execute(_STANDING, (session.num, policy)).get or 1
    _remove(db, session.num, start)
    for episode in cutting.episodes(steps(db, session, start), session.about):
        _add(db, session, episode, policy)


def _corrected(db: apsw.Connection, event: Corrected, stamp: Stamp) -> None:
    for id in corrections.affected(db, event):
        _remove(db, sessions.require(db, id).num, 1)
        _cut_again(db, replace(event, session=id), stamp)


def steps(db: apsw.Connection, session: Session, start: int, last: int = 0) -> Iterator[Step]:
    """What flushes have handed on, from the position `start` to `last` or the end."""
    rows: list[Any] = db.execute(_STEPS, (session.num, start, last or session.flushed)).fetchall()
    stored = sessions.blocks_of_each(db, (entry for _, entry, _, _ in rows))
    filtered = session.policy != EVERYTHING
    for (position, entry, at, role), blocks in zip(rows, stored, strict=True):
        if filtered:
            blocks = content.admitted(blocks, role, session.policy)
        yield Step(position, entry, at, role, list(map(_unmarked, blocks)))


def _unmarked(block: Block) -> Block:
    if isinstance(block, Text | ToolCall | ToolResult) and markers.present(content.text_of(block)):
        screened: Block = UNMARKED.screened(block)
        return screened
    return block


def _remove(db: apsw.Connection, session: int, start: int) -> None:
    query = "DELETE FROM episodes WHERE session = ? AND first >= ? RETURNING num, topics, outline"
    for num, topics, outline in list(db.execute(query, (session, start))):
        files = msgspec.json.decode(outline, type=cutting.Outline).files
        rows = [(path, num) for path in files]
        db.executemany("DELETE FROM episode_files WHERE path = ? AND episode = ?", rows)
        db.execute("DELETE FROM episode_commits WHERE episode = ?", (num,))
        if topics:
            db.execute("DELETE FROM episode_topics WHERE rowid = ?", (num,))


def _add(db: apsw.Connection, session: Session, episode: Episode, policy: bytes) -> None:
    places = (session.num, episode.first, episode.last, episode.at)
    outline = msgspec.json.encode(episode.outline)
    num = db.execute(
        "INSERT INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING num",
        (*places, len(episode.topics), policy, outline),
    ).get
    files = [(path, num) for path in episode.outline.files]
    db.executemany("INSERT INTO episode_files VALUES (?, ?)", files)
    shapes = [(*each, session.num) for each in sorted(episode.shapes)]
    db.executemany("INSERT OR IGNORE INTO request_shapes VALUES (?, ?, ?)", shapes)
    commits = [(num, *each) for each in episode.made]
    db.executemany("INSERT INTO episode_commits VALUES (?, ?, ?)", commits)
    if episode.topics:
        row = (num, " ".join(sorted(episode.topics)))
        db.execute("INSERT INTO episode_topics (rowid, topics) VALUES (?, ?)", row)


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    if not (numbers := session_numbers(db, erasure)):
        return
    for (session,) in numbers:
        _remove(db, session, 1)
    among = (sql.as_json(session for (session,) in numbers),)
    db.execute(
        "DELETE FROM request_shapes WHERE session IN (SELECT value FROM json_each(?))", among
    )
    # Until it is merged away, the index has the topics of every episode that was ever removed.
    db.execute("INSERT INTO episode_topics (episode_topics) VALUES ('optimize')")


PROJECTION = Projection(
    _SCHEMA,
    {Flushed: _cut_again, Moved: _cut_again, Corrected: _corrected},
    forget=_forget,
    revision=2,
)
