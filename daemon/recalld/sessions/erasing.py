"""Which sessions and entries a purge takes."""

from collections.abc import Sequence

import apsw

from recalld import tombstones
from recalld.sessions import holding, queries, rules, withholding
from recalld.sessions.events import Described
from recalld.store import sql
from recalld.store.doom import Doom, Needle
from recalld.store.events import Projection
from recalld.store.writer import Transaction

_AMONG = "IN (SELECT value FROM json_each(?))"
_PLACES = "members m JOIN entries e ON e.num = m.entry JOIN sessions s ON s.num = m.session"
_HOLDING = f"FROM {_PLACES} WHERE e.key IN (SELECT unhex(value) FROM json_each(?))"


def was_purged(db: apsw.Connection, session: str) -> bool:
    """In whole or in part. Its harness still has what was erased, and may refer to it."""
    return any(tombstones.among(db, kind, [session]) for kind in ("sessions", "altered_sessions"))


def mark_copy(
    tx: Transaction, about: Described, arrivals: Sequence[rules.Arrival]
) -> Described | None:
    """A session that repeats a purged one's entries counts as purged too.

    Returns the description of that one, if it is still stored.
    """
    if not tombstones.any_exist(tx.db) or was_purged(tx.db, about.session):
        return None
    keys = {key for each in arrivals if each.content for key in rules.all_keys_of(about, each)}
    holders: dict[int, set[str]] = {}
    for entry, session in tx.db.execute(f"SELECT e.num, s.id {_HOLDING}", (sql.as_json(keys),)):
        holders.setdefault(entry, set()).add(session)
    purged = tombstones.among(tx.db, "altered_sessions", set().union(*holders.values()))
    # An entry that an untouched session has too may come from that one.
    altered = sorted({id for ids in holders.values() if ids <= purged for id in ids})
    if not altered and not tombstones.among(tx.db, "entries", keys):
        return None
    whole = not altered and not queries.find(tx.db, about.session)
    kind = "sessions" if whole else "altered_sessions"
    tx.emit(tombstones.Imported(kind=kind, ids=[about.session]))
    return queries.require(tx.db, altered[0]).about if altered else None


def stays_gone(db: apsw.Connection, about: Described, arrivals: Sequence[rules.Arrival]) -> bool:
    """Whether these would bring back a purged session with nothing in it."""
    if not tombstones.among(db, "sessions", [about.session]) or queries.find(db, about.session):
        return False
    said = (rules.all_keys_of(about, each) for each in arrivals if each.content)
    return all(withholding.withheld(db, keys) for keys in said)


def lacks(db: apsw.Connection, session: queries.Session, entry: str | None) -> bool:
    """Whether a purge may be why the session has no such entry."""
    known = entry and queries.StoredTree(db, session).named(entry)
    return not known and was_purged(db, session.about.session)


def _survey(db: apsw.Connection, doom: Doom) -> None:
    if doom.text:
        _find_text(db, doom, doom.text)
    elif doom.before:
        before = sql.micros(doom.before)
        doom.entries |= _column(db, "SELECT lower(hex(key)) FROM entries WHERE at < ?", before)
        doom.sessions |= _column(db, "SELECT id FROM sessions WHERE updated_at < ?", before)
    elif doom.session or doom.projects:
        doom.sessions |= _named(db, doom)
        doom.entries |= _own_entries(db, doom)
    hit = doom.entries | doom.altered_entries
    doom.entry_count = len(hit)
    holders = f"SELECT s.id {_HOLDING}"
    doom.altered_sessions |= _column(db, holders, sql.as_json(hit)) - doom.sessions
    # What retention kept out stays out when the events that said so have gone.
    doom.entries |= _column(
        db,
        "SELECT lower(hex(w.key)) FROM withheld w JOIN sessions s ON s.num = w.session"
        f" WHERE s.id {_AMONG} AND w.key NOT IN (SELECT key FROM entries)",
        sql.as_json(doom.sessions),
    )
    affected = sql.as_json(doom.sessions | doom.altered_sessions)
    for session in list(queries.select(db, f"WHERE id {_AMONG} ORDER BY num", (affected,))):
        about = session.about
        if about.session in doom.sessions and _must_linger(db, about):
            doom.lingering.add(about.session)
        doom.unreachable.append(
            f"The harness's own transcript remains: {about.path}"
            if about.path
            else f"Any transcript that the harness keeps of {about.session} remains."
        )


def _named(db: apsw.Connection, doom: Doom) -> set[str]:
    """With their subagents' sessions."""
    if doom.session and not tombstones.among(db, "sessions", [doom.session]):
        queries.require(db, doom.session)
    projects = sql.as_json(doom.projects)
    return _column(
        db,
        f"""
        WITH RECURSIVE named AS (
            SELECT id FROM sessions WHERE id = ? OR project {_AMONG} OR folder {_AMONG}
            UNION SELECT s.id FROM sessions s JOIN named ON s.spawner = named.id
        )
        SELECT id FROM named
        """,
        *(doom.session, projects, projects),
    )


def _own_entries(db: apsw.Connection, doom: Doom) -> set[str]:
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
        sql.as_json(doom.sessions),
    )
    held = f"SELECT lower(hex(e.key)) FROM {_PLACES} WHERE s.id {_AMONG}"
    own = _column(db, held, sql.as_json(doom.sessions))
    for ancestor in sorted(ancestors - doom.sessions):
        if inherited := own & _column(db, held, sql.as_json([ancestor])):
            own -= inherited
            doom.unreachable.append(f"What was said before the fork remains in {ancestor}.")
    return own


def _find_text(db: apsw.Connection, doom: Doom, text: Needle) -> None:
    for key, author, entry in db.execute("SELECT lower(hex(key)), author, num FROM entries"):
        said = (author, queries.blocks(db, entry))
        if text.scrub(said) != said:
            doom.altered_entries.add(key)
    for session in queries.select(db, ""):
        if session.about.without(doom) != session.about:
            doom.altered_sessions.add(session.about.session)


def _must_linger(db: apsw.Connection, about: Described) -> bool:
    chosen = about.retained is not None or about.excluded or about.detached or about.overrides
    return bool(chosen) or holding.has_hold(db, about.session)


def _column(db: apsw.Connection, query: str, *bindings: str | int | None) -> set[str]:
    return {value for (value,) in db.execute(query, bindings)}


PROJECTION = Projection("", {}, survey=_survey)
