"""Which sessions and entries a purge takes."""

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure, Needle
from recalld.features.sessions import queries, session_holds
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.sessions.events import Appended, Corrected, Described
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.targets import Target, target_of

_AMONG = "IN (SELECT value FROM json_each(?))"
_PLACES = "members m JOIN entries e ON e.num = m.entry JOIN sessions s ON s.num = m.session"
HOLDING = f"FROM {_PLACES} WHERE e.key IN (SELECT unhex(value) FROM json_each(?))"
# Any session that shares an entry with one of these may have to take it over.
_COMMITS = f"""
WITH named AS (SELECT num FROM sessions WHERE id {_AMONG})
SELECT seq FROM entry_commits WHERE session IN (
    SELECT num FROM named UNION
    SELECT other.session FROM members own JOIN members other USING (entry)
    WHERE own.session IN named
)
"""


def was_purged(db: apsw.Connection, session: str) -> bool:
    """In whole or in part. Its harness still has what was erased, and may refer to it."""
    return any(tombstones.among(db, kind, [session]) for kind in (SESSIONS, ALTERED_SESSIONS))


def lacks(db: apsw.Connection, session: queries.Session, entry: str | None) -> bool:
    """Whether a purge may be why the session has no such entry."""
    known = entry and queries.StoredTree(db, session).named(entry)
    return not known and was_purged(db, session.about.session)


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    target = target_of(erasure)
    if erasure.text:
        _find_text(db, erasure, erasure.text)
    elif target.before:
        before = sql.micros(target.before)
        erasure[ENTRIES] |= _column(db, "SELECT lower(hex(key)) FROM entries WHERE at < ?", before)
        erasure[SESSIONS] |= _column(db, "SELECT id FROM sessions WHERE updated_at < ?", before)
    elif target.session or target.projects:
        erasure[SESSIONS] |= _named(db, target)
        erasure[ENTRIES] |= _own_entries(db, erasure)
    hit = erasure[ENTRIES] | erasure[ALTERED_ENTRIES]
    erasure.counts[ENTRIES] = len(hit)
    holders = f"SELECT s.id {HOLDING}"
    erasure[ALTERED_SESSIONS] |= _column(db, holders, sql.as_json(hit)) - erasure[SESSIONS]
    affected = sql.as_json(erasure[SESSIONS] | erasure[ALTERED_SESSIONS])
    if not erasure.text:
        commits = {seq for (seq,) in db.execute(_COMMITS, (affected,))}
        erasure.commits |= {str(k.__struct_config__.tag): commits for k in (Appended, Corrected)}
    for session in list(queries.select(db, f"WHERE id {_AMONG} ORDER BY num", (affected,))):
        about = session.about
        if about.session in erasure[SESSIONS] and _must_linger(db, about):
            erasure.spared[SESSIONS].add(about.session)
        erasure.unreachable.append(
            f"The harness's own transcript remains: {about.path}"
            if about.path
            else f"Any transcript that the harness keeps of {about.session} remains."
        )


def _named(db: apsw.Connection, target: Target) -> set[str]:
    """With their subagents' sessions."""
    if target.session and not tombstones.among(db, SESSIONS, [target.session]):
        queries.require(db, target.session)
    projects = sql.as_json(target.projects)
    return _column(
        db,
        f"""
        WITH RECURSIVE named AS (
            SELECT id FROM sessions WHERE id = ? OR project {_AMONG} OR folder {_AMONG}
                OR EXISTS (SELECT 1 FROM json_each(visited) WHERE value {_AMONG})
            UNION SELECT s.id FROM sessions s JOIN named ON s.spawner = named.id
        )
        SELECT id FROM named
        """,
        *(target.session, projects, projects, projects),
    )


def _own_entries(db: apsw.Connection, erasure: Erasure) -> set[str]:
    """What a fork took over from a session that stays is that session's."""
    ancestors = _column(
        db,
        """
        WITH RECURSIVE line AS (
            SELECT value AS id FROM json_each(?)
            UNION SELECT CAST(about AS TEXT) ->> 'parent' FROM sessions JOIN line USING (id)
        )
        SELECT id FROM line WHERE id IS NOT NULL
        """,
        sql.as_json(erasure[SESSIONS]),
    )
    held = f"SELECT lower(hex(e.key)) FROM {_PLACES} WHERE s.id {_AMONG}"
    own = _column(db, held, sql.as_json(erasure[SESSIONS]))
    for ancestor in sorted(ancestors - erasure[SESSIONS]):
        if inherited := own & _column(db, held, sql.as_json([ancestor])):
            own -= inherited
            erasure.unreachable.append(f"What was said before the fork remains in {ancestor}.")
    return own


def _find_text(db: apsw.Connection, erasure: Erasure, text: Needle) -> None:
    for key, author, entry in db.execute("SELECT lower(hex(key)), author, num FROM entries"):
        said = (author, queries.blocks(db, entry))
        if text.scrub(said) != said:
            erasure[ALTERED_ENTRIES].add(key)
    for session in queries.select(db, ""):
        if session.about.without(erasure) != session.about:
            erasure[ALTERED_SESSIONS].add(session.about.session)


def _must_linger(db: apsw.Connection, about: Described) -> bool:
    chosen = about.retained is not None or about.excluded or about.detached or about.overrides
    return bool(chosen) or session_holds.has_hold(db, about.session)


def _column(db: apsw.Connection, query: str, *bindings: str | int | None) -> set[str]:
    return {value for (value,) in db.execute(query, bindings)}
