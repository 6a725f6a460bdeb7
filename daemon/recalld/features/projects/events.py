from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.tombstones.targets import target_of


def purge_marks(project: str) -> tuple[str, str]:
    """What a purge calls a project's folder and its id. The id's end says nothing of its name."""
    return f"folder {project[-10:]}", f"id {project[-10:]}"


class Seen(Event, tag="project.seen", kw_only=True):
    """A project was found at `root`: its main folder, or one of its worktrees.

    For one that is known only from another machine, both read MACHINE:PATH.
    """

    project: str
    name: str
    root: str
    main: str
    birthmark: str | None = None
    origin: str | None = None

    unredacted = frozenset({"name"})

    @property
    def is_here(self) -> bool:
        return self.root.startswith("/")

    def erased(self, erasure: Erasure) -> Self | None:
        named = purge_marks(self.project)[0] in target_of(erasure).unplaced
        return None if named and not self.is_here else self


class TrustChanged(Event, tag="project.trust_changed", kw_only=True):
    project: str
    trusted: bool

    def erased(self, erasure: Erasure) -> Self:
        return self


class Merged(Event, tag="project.merged", kw_only=True):
    """`project` shares the memory of `into`, or no longer does. Its trust stays its own."""

    project: str
    into: str | None = None

    def erased(self, erasure: Erasure) -> Self | None:
        return None if purge_marks(self.project)[1] in target_of(erasure).unplaced else self
