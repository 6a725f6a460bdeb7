"""What recall reads of the store, whoever asks."""

from datetime import datetime

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.tags import TagFilter
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Ids
from recalld.features.corpus.sources import ENTRIES
from recalld.features.recall.events import Injected
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions

_REPEATS_MIN = 10


def tagged_sessions(db: apsw.Connection, tagged: TagFilter) -> list[int]:
    return [
        each.num
        for each in sessions.select(db, "")
        if tagged.admits(each.about.tags, description.all_automatic_tags(each.about))
    ]


def repeated(db: apsw.Connection, digests: Ids) -> Ids:
    """Those of the passages that stand in many entries. One session's subagents count once."""
    passages, many = ENTRIES.index.passages, f"LIMIT 1 OFFSET {_REPEATS_MIN - 1}"
    # The first condition needs only the index, and rarely holds.
    clauses = f"""
        FROM json_each(?) WHERE (SELECT 1 FROM {passages} WHERE digest = value {many}) AND (
            SELECT DISTINCT coalesce(nullif(s.spawner, ''), p.owner) FROM {passages} p
            CROSS JOIN members m ON m.entry = p.owner CROSS JOIN sessions s ON s.num = m.session
            WHERE p.digest = value {many}
        ) IS NOT NULL
    """
    return columns.select(db, ["value"], clauses, (sql.as_json(digests.tolist()),)).ravel()


def entry_keys(db: apsw.Connection, nums: list[int]) -> dict[int, str]:
    query = "SELECT num, e.key FROM json_each(?) j CROSS JOIN entries e ON num = j.value"
    return {num: key.hex() for num, key in db.execute(query, (sql.as_json(nums),))}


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
