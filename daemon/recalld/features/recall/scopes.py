"""What a narrow request can see at most, so that it need not look at all the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apsw
import numpy as np

from recalld.core.tags import TagFilter
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Ids
from recalld.features.memory import queries as memories
from recalld.features.recall.common_terms import CommonTerms
from recalld.features.recall.outlines import Outlines
from recalld.features.sessions import corrections
from recalld.features.sessions.tables import INDEX

_ByTags = dict[tuple[tuple[str, ...], tuple[str, ...]], list[int]]

# For a larger share of the store, picking its passages out costs more than passing over the rest.
_SHARE_MAX = 0.3


@dataclass(frozen=True)
class PassageSet:
    """`digests` are those of the passages that get a vector."""

    ids: Ids
    digests: Ids


class Scopes:
    """Keeps each session's passages and each memory's tags.

    Sessions and memories' revisions are only added to, until a correction or a purge.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, int, PassageSet]] = {}
        self._tagged: tuple[int, _ByTags] = 0, {}
        self.outlines = Outlines()
        self.common_terms = CommonTerms()

    def of(self, db: apsw.Connection, sessions: Ids, sizes: Ids) -> PassageSet | None:
        """None if the sessions are much of the store."""
        stored = db.execute("SELECT max(num) FROM entries").get or 0
        if sizes.sum() > stored * _SHARE_MAX:
            return None
        pairs = zip(sessions.tolist(), sizes.tolist(), strict=True)
        correction = corrections.latest(db)
        return _joined([self._of_session(db, num, size, correction) for num, size in pairs])

    def tagged_memories(self, db: apsw.Connection, tagged: TagFilter) -> list[int]:
        """The revisions that pass. Some may be newer than this snapshot."""
        seen, known = self._tagged
        rows: list[Any] = db.execute(
            "SELECT num, record FROM memories WHERE num > ? ORDER BY num", (seen,)
        ).fetchall()
        new: _ByTags = {}
        for num, record in rows:
            memory = memories.decode(record)
            new.setdefault((memory.tags, memory.auto_tags), []).append(num)
        if rows:
            known = known | {tags: known.get(tags, []) + nums for tags, nums in new.items()}
            self._tagged = rows[-1][0], known
        return [num for tags, nums in known.items() if tagged.admits(*tags) for num in nums]

    def _of_session(self, db: apsw.Connection, num: int, size: int, correction: int) -> PassageSet:
        known = self._known.get(num)
        seen, scope = known[1:] if known and known[0] == correction else (0, _joined([]))
        if seen < size:
            clauses = f"""
                FROM members m JOIN {INDEX.passages} p ON p.owner = m.entry
                WHERE m.session = ? AND m.position > ?
            """
            ids, digests, embeddable = columns.select(
                db, ("p.id", "p.digest", "p.embeddable"), clauses, (num, seen)
            )
            scope = _joined([scope, PassageSet(ids, digests[embeddable > 0])])
            self._known[num] = correction, size, scope
        return scope


def _joined(scopes: Sequence[PassageSet]) -> PassageSet:
    nothing = np.empty(0, np.int64)
    return PassageSet(
        np.concatenate([nothing, *(each.ids for each in scopes)]),
        np.concatenate([nothing, *(each.digests for each in scopes)]),
    )
