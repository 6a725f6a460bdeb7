"""What was said, kept in memory so that a search need not read it from the store again.

Passages and members are only added to, until a correction or a purge.
"""

import threading
from collections import OrderedDict

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.core.text import traits
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Ids, Passages
from recalld.features.corpus.sources import ENTRIES
from recalld.features.sessions import corrections

Sizes = NDArray[np.int16]

_SESSIONS_KEPT = 1000
_COLUMNS = (str(ENTRIES.number), *columns.OF_PASSAGE, *columns.OF_ENTRY)
_SAID_IN_SESSION = f"""
    FROM members m CROSS JOIN entries e ON e.num = m.entry
    CROSS JOIN {ENTRIES.index.passages} p ON p.owner = m.entry
    WHERE m.session = ? AND m.position > ? AND e.prose AND p.traits & {traits.SAID}
"""
_POSITION = Passages._fields.index("position")
_NOTHING = np.empty((len(_COLUMNS), 0), np.int64)


class Outlines:
    def __init__(self) -> None:
        self._sessions: OrderedDict[int, tuple[int, int, Ids]] = OrderedDict()
        self._lock = threading.Lock()
        self._sizes: tuple[int, Sizes] = 0, np.zeros(1, np.int16)

    def sizes(self, db: apsw.Connection, passages: int) -> Sizes:
        """By the id of an entry's passage, its length if it was said, and else zero."""
        correction, (known_at, sizes) = corrections.latest(db), self._sizes
        if known_at != correction:
            sizes = np.zeros(1, np.int16)
        if sizes.size <= passages:
            clauses = f"FROM {ENTRIES.index.passages} WHERE id >= ? AND traits & {traits.SAID}"
            ids, chars = columns.select(db, ("id", "stop - start"), clauses, (sizes.size,))
            sizes = np.pad(sizes, (0, passages + 1 - sizes.size))
            sizes[ids] = chars
            self._sizes = correction, sizes
        return sizes[: passages + 1]

    def of(self, db: apsw.Connection, sessions: Ids, sizes: Ids) -> Passages:
        """The sessions' said passages, in order, on whichever branch and whoever may see them."""
        correction = corrections.latest(db)
        pairs = zip(sessions.tolist(), sizes.tolist(), strict=True)
        said = [self._of_session(db, num, size, correction) for num, size in pairs]
        return Passages(*np.hstack([_NOTHING, *said]))

    def _of_session(self, db: apsw.Connection, num: int, size: int, correction: int) -> Ids:
        with self._lock:
            known = self._sessions.pop(num, None)
        seen, said = known[1:] if known and known[0] == correction else (0, _NOTHING)
        if seen < size:
            new = columns.select(db, _COLUMNS, _SAID_IN_SESSION, (num, seen))
            seen, said = size, np.hstack([said, new])
        with self._lock:
            self._sessions[num] = correction, seen, said
            if len(self._sessions) > _SESSIONS_KEPT:
                self._sessions.popitem(last=False)
        # Another search may have had a newer snapshot.
        return said[:, : said[_POSITION].searchsorted(size, "right")]
