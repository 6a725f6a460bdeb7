"""The entries' passages that have a common term, kept in memory.

FTS5 takes 20 ms to list 100,000 of them. Passages are only added to, until a correction or a purge,
so it is asked only for those that came since the last time. No result depends on what is kept.
"""

import threading
from collections import Counter, OrderedDict
from typing import NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.core.privacy.audience import PERSON
from recalld.core.text import terms
from recalld.core.text.stems import stem
from recalld.core.text.stopwords import STOPWORDS
from recalld.core.text.terms import Term
from recalld.features.corpus import corpus
from recalld.features.corpus.columns import Ids
from recalld.features.corpus.sources import ENTRIES
from recalld.features.sessions import corrections
from recalld.features.sessions import queries as sessions

COMMON_PASSAGES_MIN = 4096
_KEPT_BYTES_MAX = 24 * 2**20
_USUAL_BYTES_PER_PASSAGE = 2
_SAMPLED_PASSAGES = 2000


class _Kept(NamedTuple):
    """`gaps` are between the ids, which are complete `through` that passage."""

    correction: int
    through: int
    gaps: NDArray[np.unsignedinteger]


class CommonTerms:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, ...], _Kept] = OrderedDict()
        self._lock = threading.Lock()

    def holding(self, db: apsw.Connection, term: Term) -> Ids:
        """As `corpus.holding`."""
        if term.literal:
            return corpus.holding(db, ENTRIES, term)
        key = tuple(map(_stemmed, term.forms))
        with self._lock:
            if kept := self._kept.get(key):
                self._kept.move_to_end(key)
        if not kept or kept.correction != corrections.latest(db):
            ids = corpus.postings(db, ENTRIES, term.expression)
        elif kept.through >= (last := corpus.last_passage(db, ENTRIES)):
            # Another search may have had a newer snapshot.
            ids = kept.gaps.cumsum(dtype=np.int64)
            return ids[: ids.searchsorted(last, "right")]
        else:
            newer = corpus.postings(db, ENTRIES, term.expression, after=kept.through)
            ids = np.concatenate([kept.gaps.cumsum(dtype=np.int64), newer])
        if ids.size >= COMMON_PASSAGES_MIN:
            self._keep(db, key, ids)
        return ids

    def _keep(self, db: apsw.Connection, key: tuple[str, ...], ids: Ids) -> None:
        through = sessions.indexed_through(db)
        gaps = np.diff(ids[: ids.searchsorted(through, "right")], prepend=0)
        narrow = gaps.astype(np.min_scalar_type(gaps.max(initial=0)))
        kept = _Kept(corrections.latest(db), through, narrow)
        with self._lock:
            self._kept[key] = kept
            excess = sum(each.gaps.nbytes for each in self._kept.values()) - _KEPT_BYTES_MAX
            while excess > 0:
                excess -= self._kept.popitem(last=False)[1].gaps.nbytes


def foreseen(db: apsw.Connection) -> list[Term]:
    """As many of a sample's commonest words as can be kept, rarest first."""
    passages = corpus.last_passage(db, ENTRIES)
    step = max(1, passages // _SAMPLED_PASSAGES)
    texts = corpus.passage_texts(db, ENTRIES, list(range(1, passages, step)), PERSON).values()
    counts, spelled = Counter[str](), dict[str, str]()
    for text in texts:
        words = terms.words(terms.indexed(text))
        stems = {_stemmed(word): word for word in words if word not in STOPWORDS}
        counts.update(stems.keys())
        spelled |= stems
    chosen, room = [], _KEPT_BYTES_MAX // _USUAL_BYTES_PER_PASSAGE
    for each, count in counts.most_common():
        if count * step < COMMON_PASSAGES_MIN or (room := room - count * step) < 0:
            break
        chosen.append(Term((spelled[each],)))
    return chosen[::-1]


def _stemmed(form: str) -> str:
    return " ".join(map(stem, form.split())) if form.isascii() else form
