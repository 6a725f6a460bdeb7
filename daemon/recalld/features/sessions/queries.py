from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import apsw
import msgspec
from msgspec import UNSET, UnsetType

from recalld.core.store import sql
from recalld.features.sessions import bodies, handles, tables
from recalld.features.sessions.events import Described, EntryContent, Placed
from recalld.features.sessions.filters import Policy
from recalld.features.sessions.placement import Member
from recalld_protocol.entries import Block, Role, ToolCall
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import StoredEntry

_CALL_LOOKBACK_ENTRIES = 64
_policies = msgspec.json.Decoder(Policy)
_about = msgspec.json.Decoder(Described)

_CLIMB = """
WITH RECURSIVE path AS (
    SELECT position, parent, entry, id FROM member_rows WHERE session = ?1 AND position = ?2
    UNION ALL
    SELECT m.position, m.parent, m.entry, m.id FROM path
    JOIN member_rows m ON m.session = ?1 AND m.position = path.parent WHERE path.position > ?3
)
SELECT id, role, at, chars, extra_bytes, position, entry
FROM path JOIN entry_rows ON num = entry ORDER BY position
"""


class BranchEntry(NamedTuple):
    """An entry on a branch."""

    id: str
    role: Role
    at: int
    chars: int
    extra_bytes: int
    position: int
    entry: int


@dataclass(frozen=True)
class Session:
    """`size`, `flushed`, `compacted` and `leaf` are positions among its members."""

    num: int
    about: Described
    size: int
    flushed: int
    compacted: int
    compactions: int
    leaf: int | None
    started_at: int | None
    updated_at: int | None
    policy: Policy


def select(db: apsw.Connection, clause: str, bindings: Any = ()) -> Iterator[Session]:
    columns = "num, about, size, flushed, compacted, compactions, leaf, started_at, updated_at"
    for row in db.execute(f"SELECT {columns}, policy FROM session_rows s {clause}", bindings):
        yield Session(row[0], _about.decode(row[1]), *row[2:-1], _policies.decode(row[-1]))  # type: ignore[call-arg]


def find(db: apsw.Connection, session: str) -> Session | None:
    return next(iter(list(select(db, "WHERE id = ?", (session,)))), None)


def by_number(db: apsw.Connection, num: int) -> Session:
    (session,) = select(db, "WHERE num = ?", (num,))
    return session


def require(db: apsw.Connection, session: str) -> Session:
    if found := find(db, session):
        return found
    raise Refusal(
        "not_found", f"There is no session {session}.", "`recall session list` shows them."
    )


def pending(db: apsw.Connection) -> list[Session]:
    return list(select(db, "WHERE flushed < size ORDER BY num"))


def with_subagents(db: apsw.Connection, session: str) -> list[Session]:
    return [require(db, session), *select(db, "WHERE spawner = ? ORDER BY num", (session,))]


def is_stored(db: apsw.Connection, key: str) -> bool:
    return bool(db.execute("SELECT 1 FROM entry_rows WHERE key = ?", (bytes.fromhex(key),)).get)


def holds(db: apsw.Connection, session: str, *keys: str) -> bool:
    found = find(db, session)
    return bool(found and all(tables.position_by_key(db, found.num, key) for key in keys))


def blocks(db: apsw.Connection, entry: int) -> list[Block]:
    return bodies.blocks(db, entry)


def blocks_of_each(db: apsw.Connection, entries: Iterable[int]) -> Iterator[list[Block]]:
    return bodies.blocks_of_each(db, entries)


def position_of(db: apsw.Connection, session: Session, entry: str) -> int:
    query = "SELECT position FROM member_id_rows WHERE session = ? AND id = ?"
    position: int | None = db.execute(query, (session.num, entry)).get
    if position is None:
        message = f"The session {session.about.session} has no entry {entry}."
        raise Refusal("not_found", message, "Append the entry first, or check its id.")
    return position


def position_by_handle_or_id(db: apsw.Connection, session: Session, entry: str) -> int:
    """For reading. An id wins."""
    try:
        return position_of(db, session, entry)
    except Refusal:
        if position := handles.position_in(db, session.num, entry):
            return position
        raise


def member_named(
    db: apsw.Connection, session: Session, id: str
) -> tuple[str, str | None, EntryContent] | None:
    """The key, the parent's key and the content of the entry whose own id this is."""
    row = db.execute(
        """
        SELECT lower(hex(e.key)), nullif(lower(hex(above.key)), ''), e.num,
            e.at, e.role, e.chars, e.extra_bytes
        FROM member_id_rows i
        JOIN member_rows m ON (m.session, m.position, m.id) = (i.session, i.position, i.id)
        JOIN entry_rows e ON e.num = m.entry
        LEFT JOIN member_rows p ON (p.session, p.position) = (m.session, m.parent)
        LEFT JOIN entry_rows above ON above.num = p.entry
        WHERE i.session = ? AND i.id = ?
        """,
        (session.num, id),
    ).get
    if not row:
        return None
    key, parent, entry, at, role, chars, extra_bytes = row
    stored = blocks(db, entry)
    return (
        key,
        parent,
        EntryContent(
            at=sql.moment(at), role=role, blocks=stored, chars=chars, extra_bytes=extra_bytes
        ),
    )


def at_position(db: apsw.Connection, session: Session, position: int) -> tuple[int, str, str]:
    """The number, key and id of the entry there."""
    found: tuple[int, str, str] = db.execute(
        "SELECT num, lower(hex(key)), id FROM member_rows JOIN entry_rows ON num = entry"
        " WHERE session = ? AND position = ?",
        (session.num, position),
    ).get
    return found


def climb(
    db: apsw.Connection, session: Session, leaf: int | None, until: int = 0
) -> list[BranchEntry]:
    """The branch that ends at `leaf`, from its last entry at or before the position `until`."""
    return [BranchEntry(*row) for row in db.execute(_CLIMB, (session.num, leaf, until))]


def descend(
    db: apsw.Connection, session: Session, position: int
) -> Iterator[tuple[int, int, Role]]:
    """The position, number and role of each later entry on this one's branch, active or not."""
    rows: list[Any] = db.execute(
        "SELECT position, parent, active, entry, role FROM member_rows JOIN entries ON num = entry"
        " WHERE session = ? AND position >= ? ORDER BY position",
        (session.num, position),
    ).fetchall()
    on_active = rows[0][2]
    for place, parent, active, entry, role in rows[1:]:
        if parent == position and active == on_active:
            position = place
            yield place, entry, role


def last_request(db: apsw.Connection, session: Session) -> str | None:
    """The id of the user's last entry on the active branch."""
    id: str | None = db.execute(
        "SELECT id FROM member_rows JOIN entry_rows ON num = entry"
        " WHERE session = ? AND active AND role = 'user' ORDER BY position DESC LIMIT 1",
        (session.num,),
    ).get
    return id


def entries(
    db: apsw.Connection,
    session: Session,
    start: int,
    offset: int,
    *,
    active_only: bool,
    limit: int = -1,
) -> Iterator[StoredEntry]:
    rows = db.execute(
        """
        SELECT m.position, m.entry, m.id, parent.id, e.at, e.role, e.author, e.chars,
            m.line, m.active
        FROM member_rows m JOIN entry_rows e ON e.num = m.entry
        LEFT JOIN member_rows parent ON parent.session = m.session AND parent.position = m.parent
        WHERE m.session = ? AND m.position >= ? AND m.active >= ?
        ORDER BY m.position LIMIT ? OFFSET ?
        """,
        (session.num, start, active_only, limit, offset),
    )
    for position, entry, id, parent, at, role, author, chars, line, active in rows:
        yield StoredEntry(
            id=id,
            parent=parent,
            at=sql.moment(at),
            role=role,
            author=author,
            blocks=blocks(db, entry),
            chars=chars,
            line=line,
            active=bool(active),
            pending=position > session.flushed,
            handle=handles.of(db, entry),
        )


def flushed_entries(
    db: apsw.Connection, session: Session, known: Container[bytes]
) -> Iterator[Placed]:
    """In order, each with its content, but for those whose keys are `known`."""
    rows: list[Any] = db.execute(
        """
        SELECT e.key, m.id, above.key, e.num, e.at, e.role, e.author, e.chars, e.extra_bytes
        FROM member_rows m JOIN entry_rows e ON e.num = m.entry
        LEFT JOIN member_rows p ON (p.session, p.position) = (m.session, m.parent)
        LEFT JOIN entry_rows above ON above.num = p.entry
        WHERE m.session = ? AND m.position <= ? ORDER BY m.position
        """,
        (session.num, session.flushed),
    ).fetchall()
    for key, id, parent, entry, at, role, author, chars, extra_bytes in rows:
        if key not in known:
            said = EntryContent(
                at=sql.moment(at),
                role=role,
                author=author,
                blocks=blocks(db, entry),
                chars=chars,
                extra_bytes=extra_bytes,
            )
            yield Placed(key=key.hex(), id=id, parent=parent and parent.hex(), content=said)


def stored_entry(db: apsw.Connection, key: str) -> tuple[str, list[Block]] | None:
    """A session that holds it, and its blocks."""
    row = db.execute(
        """
        SELECT s.id, e.num FROM entry_rows e JOIN member_rows m ON m.entry = e.num
        JOIN session_rows s ON s.num = m.session WHERE e.key = unhex(?) LIMIT 1
        """,
        (key,),
    ).get
    return (row[0], blocks(db, row[1])) if row else None


def count_before(db: apsw.Connection, session: Session, position: int, *, active_only: bool) -> int:
    query = "SELECT count(*) FROM member_rows WHERE session = ? AND position < ? AND active >= ?"
    count: int = db.execute(query, (session.num, position, active_only)).get
    return count


def counts(db: apsw.Connection) -> dict[str, int]:
    sessions, waiting = db.execute("SELECT count(*), total(size - flushed) FROM session_rows").get
    stored = db.execute("SELECT count(*) FROM entry_rows").get
    return {"sessions": sessions, "entries": stored, "pending_entries": int(waiting)}


class StoredTree:
    """A session's members, as `rules.place` asks about them."""

    _MEMBER = "lower(hex(e.key)), e.at, iif(m.path IS NULL, m.line, NULL), m.active"

    def __init__(self, db: apsw.Connection, session: Session) -> None:
        self._db = db
        self._session = session
        self._calls: dict[str, ToolCall] | None = None

    def leaf(self) -> str | None:
        return (
            at_position(self._db, self._session, self._session.leaf)[1]
            if self._session.leaf
            else None
        )

    def named(self, id: str) -> Member | UnsetType | None:
        row = self._db.execute(
            f"""
            SELECT {self._MEMBER} FROM member_id_rows i
            LEFT JOIN member_rows m ON m.session = i.session AND m.position = i.position
            LEFT JOIN entry_rows e ON e.num = m.entry
            WHERE i.session = ? AND i.id = ?
            """,
            (self._session.num, id),
        ).get
        if row is None:
            return UNSET
        return Member(*row) if row[0] else None

    def member(self, key: str) -> Member | None:
        row = self._db.execute(
            f"SELECT {self._MEMBER} FROM entry_rows e JOIN member_rows m ON m.entry = e.num"
            " WHERE e.key = ? AND m.session = ?",
            (bytes.fromhex(key), self._session.num),
        ).get
        return Member(*row) if row else None

    def stored(self, keys: Iterable[str]) -> set[str]:
        query = "SELECT value FROM json_each(?) CROSS JOIN entry_rows e ON e.key = unhex(value)"
        return {key for (key,) in self._db.execute(query, (sql.as_json(keys),))}

    def known(self, ids: Iterable[str]) -> set[str]:
        rows = self._db.execute(
            "SELECT i.id FROM json_each(?) CROSS JOIN member_id_rows i"
            " ON i.session = ? AND i.id = value",
            (sql.as_json(ids), self._session.num),
        )
        return {id for (id,) in rows}

    def recent_calls(self) -> Mapping[str, ToolCall]:
        if self._calls is None:
            recent = self._db.execute(
                """
                SELECT m.entry FROM member_rows m JOIN entry_rows e ON e.num = m.entry
                WHERE m.session = ? AND m.position > ? AND e.role = 'assistant' ORDER BY m.position
                """,
                (self._session.num, self._session.size - _CALL_LOOKBACK_ENTRIES),
            )
            held = chain.from_iterable(blocks_of_each(self._db, (entry for (entry,) in recent)))
            self._calls = {block.id: block for block in held if isinstance(block, ToolCall)}
        return self._calls


def indexed_through(db: apsw.Connection) -> int:
    """The passage up to which all have their keywords in the index."""
    postponed = "SELECT min(id) - 1 FROM postponed_passages"
    return (
        db.execute(f"SELECT coalesce(({postponed}), max(id)) FROM {tables.INDEX.passages}").get or 0
    )


def authors(db: apsw.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM authors")]
