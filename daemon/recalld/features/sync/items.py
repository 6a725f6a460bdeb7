"""What a body holds: the state of one memory, or a stretch of one session."""

from msgspec import Struct

from recalld.features.sessions.events import Described, Placed
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.sync.stamps import Mark, Stamps
from recalld_protocol.memory import Memory


class Project(Struct, frozen=True):
    """`remote` is the hash of its git remote, and `folder` reads MACHINE:PATH.

    `merged` are the ids of the projects that were merged with it there.
    """

    id: str
    name: str
    remote: str | None
    folder: str
    merged: tuple[str, ...] = ()


class _Item(Struct, tag_field="kind", kw_only=True, omit_defaults=True):
    """`projects` says what the ids in it stand for on the machine that wrote it.

    `vectors` are what `model` made of its passages, by their digests.
    """

    projects: dict[str, Project] = {}
    model: str = ""
    vectors: dict[int, bytes] = {}


class MemoryItem(_Item, tag="memory", kw_only=True):
    """Without a `memory`, it has only the classification of one that may no longer travel."""

    stamps: Stamps
    memory: Memory | None = None
    purges: tuple[str, ...] = ()


class SessionItem(_Item, tag="session", kw_only=True):
    """`mark` is the stamp of all but the entries, which only ever add to those that are held."""

    mark: Mark
    about: Described
    entries: list[Placed] = []
    leaf: str | None = None
    policy: Policy = EVERYTHING


Item = MemoryItem | SessionItem
