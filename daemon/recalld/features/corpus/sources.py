"""The tables of texts that recall searches."""

from dataclasses import dataclass
from typing import get_args

from recalld.core.store.text_index import TextIndex
from recalld.features.memory import tables as memory_tables
from recalld.features.observations import tables as observation_tables
from recalld.features.sessions import tables as session_tables
from recalld_protocol.entries import HitKind
from recalld_protocol.observations import DerivedKind


@dataclass(frozen=True, eq=False)
class Source:
    """`owners` is the table whose rows the passages of `index` belong to."""

    number: int
    name: str
    index: TextIndex
    owners: str


MEMORIES = Source(0, "memory", memory_tables.INDEX, "memories")
ENTRIES = Source(1, "entry", session_tables.INDEX, "entries")
OBSERVATIONS = Source(2, "observation", observation_tables.INDEX, "observations")

# How rare a word is goes by these alone, so that observations change no other hit's score.
PRIMARY = (MEMORIES, ENTRIES)
INDEXED = (*PRIMARY, OBSERVATIONS)

_OF_KIND = {"entry": ENTRIES, **dict.fromkeys(get_args(DerivedKind), OBSERVATIONS)}


def of_kind(kind: HitKind) -> Source:
    return _OF_KIND.get(kind, MEMORIES)
