from collections.abc import Iterable
from dataclasses import dataclass

import apsw
import msgspec

from recalld.core.store import sql
from recalld.features.episodes import prompts
from recalld.features.episodes.cutting import Outline

_TEMPLATE_USES_MIN = 3
_outlines = msgspec.json.Decoder(Outline)


@dataclass(frozen=True)
class StoredEpisode:
    """`session` is its session's number. `first` is a position there."""

    session: int
    first: int
    outline: Outline


def by_number(db: apsw.Connection, num: int) -> StoredEpisode:
    query = "SELECT session, first, outline FROM episodes WHERE num = ?"
    session, first, outline = db.execute(query, (num,)).get
    return StoredEpisode(session, first, _outlines.decode(outline))


def holding(db: apsw.Connection, session: str, key: str) -> StoredEpisode | None:
    """The session's episode that has the entry with this key."""
    query = """
        SELECT p.num FROM sessions s JOIN entries e ON e.key = unhex(?2)
        JOIN members m ON (m.session, m.entry) = (s.num, e.num)
        JOIN episodes p ON p.session = s.num AND m.position BETWEEN p.first AND p.last
        WHERE s.id = ?1
    """
    num = db.execute(query, (session, key)).get
    return by_number(db, num) if num else None


def editors(db: apsw.Connection, paths: Iterable[str]) -> dict[str, set[int]]:
    """The numbers of the sessions that edited each of these files."""
    query = """
        SELECT f.path, session FROM json_each(?) j CROSS JOIN episode_files f ON f.path = j.value
        JOIN episodes ON num = episode
    """
    found: dict[str, set[int]] = {}
    for path, session in db.execute(query, (sql.as_json(paths),)):
        found.setdefault(path, set()).add(session)
    return found


def files_by_project(db: apsw.Connection) -> dict[str, set[str]]:
    """What was edited in each project, by the id that its folder has."""
    query = """
        SELECT DISTINCT iif(s.project LIKE 'name:%', s.folder, s.project), f.path
        FROM episode_files f JOIN episodes e ON e.num = f.episode
        JOIN sessions s ON s.num = e.session
    """
    found: dict[str, set[str]] = {}
    for project, path in db.execute(query):
        found.setdefault(project, set()).add(path)
    return found


def without_templates(db: apsw.Connection, request: str) -> str:
    """Less the sentences that have been sent many times, which say nothing of this request."""
    shaped = list(prompts.shapes(request))
    query = """
        SELECT value FROM json_each(?)
        WHERE (SELECT DISTINCT entry FROM request_shapes WHERE shape = value LIMIT 1 OFFSET ?)
    """
    asked = (sql.as_json({shape for _, shape in shaped if shape}), _TEMPLATE_USES_MIN - 1)
    common = {shape for (shape,) in db.execute(query, asked)}
    return "\n".join(text for text, shape in shaped if shape not in common) if common else request
