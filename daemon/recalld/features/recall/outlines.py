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

_KEPT_BYTES_MAX = 56 * 2**20
_COLUMNS = (str(ENTRIES.number), *columns.OF_PASSAGE, *columns.OF_ENTRY)
_SAID_IN_SESSION = f"""
    FROM members m CROSS JOIN entries e ON e.num = m.entry
    CROSS JOIN {ENTRIES.index.passages} p ON p.owner = m.entry
    WHERE m.session = ? AND m.position > ? AND e.prose AND p.traits & {traits.SAID}
"""
_WIDTHS = {
    **dict.fromkeys(("source", "content", "by_user", "by_assistant"), np.int8),
    **dict.fromkeys(("traits", "entry_traits"), np.int16),
    **dict.fromkeys(("digest", "at"), np.int64),
}
_ROW = np.dtype([(name, _WIDTHS.get(name, np.int32)) for name in Passages._fields])


class Outlines:
    def __init__(self) -> None:
        self._sessions: OrderedDict[int, tuple[int, int, bytes]] = OrderedDict()
        self._bytes = 0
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
        rows = np.frombuffer(b"".join(said), _ROW)
        return Passages(*(rows[name].astype(np.int64) for name in Passages._fields))

    def _of_session(self, db: apsw.Connection, num: int, size: int, correction: int) -> bytes:
        with self._lock:
            known = self._sessions.get(num)
        seen, said = known[1:] if known and known[0] == correction else (0, b"")
        if seen < size:
            new = columns.select(db, _COLUMNS, _SAID_IN_SESSION, (num, seen))
            seen, said = size, said + np.rec.fromarrays(list(new), _ROW).tobytes()
        self._keep(num, (correction, seen, said))
        if seen > size:
            # Another search had a newer snapshot.
            positions = np.frombuffer(said, _ROW)["position"]
            return said[: positions.searchsorted(size, "right") * _ROW.itemsize]
        return said

    def _keep(self, num: int, outline: tuple[int, int, bytes]) -> None:
        with self._lock:
            self._bytes += len(outline[2]) - len(self._sessions.pop(num, (0, 0, b""))[2])
            self._sessions[num] = outline
            while self._bytes > _KEPT_BYTES_MAX:
                self._bytes -= len(self._sessions.popitem(last=False)[1][2])


def foreseen(db: apsw.Connection) -> Ids:
    """The numbers and sizes of as many of the newest sessions as can be kept, oldest first."""
    found = columns.select(db, ("num", "size"), "FROM (SELECT * FROM sessions ORDER BY num)", ())
    newer_entries = found[1, ::-1].cumsum()[::-1]
    return found[:, newer_entries * _ROW.itemsize <= _KEPT_BYTES_MAX]
