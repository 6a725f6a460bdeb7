"""A machine's journal in the space. Pages hold identities and no text, and are never erased.

Text is in *bodies*, each about one memory or session, which pages announce. So any machine can
tell which bodies an erasure dooms without reading them, and deleting one loses nothing else.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

MEMORY, SESSION, ENTRY = "memory", "session", "entry"
_FIELDS = {
    (MEMORY, True): "memories",
    (SESSION, True): "sessions",
    (ENTRY, True): "entries",
    (MEMORY, False): "altered_memories",
    (SESSION, False): "altered_sessions",
    (ENTRY, False): "altered_entries",
    ("place", False): "altered_places",
}


class Announced(Struct, frozen=True, omit_defaults=True):
    """A body. Its `generation` has the erasures that its writer had applied to what it holds."""

    name: str
    kind: str
    id: str
    generation: tuple[str, ...] = ()


class Tombstone(Struct, tag="erasure", kw_only=True, frozen=True, omit_defaults=True):
    """One purge. The `altered_*` lost a text, and come again in a higher generation.

    `altered_places` are those, and the projects, that had it in a folder's or project's name.
    """

    id: str
    memories: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    entries: tuple[str, ...] = ()
    altered_memories: tuple[str, ...] = ()
    altered_sessions: tuple[str, ...] = ()
    altered_entries: tuple[str, ...] = ()
    altered_places: tuple[str, ...] = ()

    @classmethod
    def of(cls, id: str, named: Iterable[tuple[str, str, bool]]) -> "Tombstone":
        found = defaultdict(list)
        for kind, each, whole in named:
            found[_FIELDS[kind, whole]].append(each)
        return cls(id=id, **{name: tuple(ids) for name, ids in found.items()})

    def named(self) -> list[tuple[str, str, bool]]:
        """Each thing's kind and id, and whether all of it goes."""
        return [
            (kind, id, whole)
            for (kind, whole), name in _FIELDS.items()
            for id in getattr(self, name)
        ]


class Lesson(Struct, tag="lesson", kw_only=True, frozen=True, omit_defaults=True):
    """It was accepted as that `memory`, or else dismissed."""

    id: str
    mentions: tuple[str, ...]
    memory: str | None = None


class Farewell(Struct, tag="farewell", kw_only=True, frozen=True):
    """Nobody waits for this origin, unless it writes more than this many pages."""

    id: str
    origin: str
    pages: int

    @classmethod
    def to(cls, origin: str, pages: int) -> "Farewell":
        return cls(id=f"{origin} {pages}", origin=origin, pages=pages)


# Each machine repeats a notice once it has applied it. That confirms it, and makes it outlast the
# machine that it came from.
Notice = Tombstone | Lesson | Farewell


class Page(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """`read` is how many pages of each origin its writer had read.

    The writer could not read the objects in `unreadable`, and has written anew what those in
    `lost` held.
    """

    machine: str
    at: datetime
    read: dict[str, int] = {}
    notices: list[Notice] = []
    bodies: list[Announced] = []
    unreadable: list[str] = []
    lost: list[str] = []
