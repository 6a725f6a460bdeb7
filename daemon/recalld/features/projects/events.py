from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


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

    def erased(self, erasure: Erasure) -> Self:
        return self


class TrustChanged(Event, tag="project.trust_changed", kw_only=True):
    project: str
    trusted: bool

    def erased(self, erasure: Erasure) -> Self:
        return self


class Merged(Event, tag="project.merged", kw_only=True):
    """`project` shares the memory of `into`, or no longer does. Its trust stays its own."""

    project: str
    into: str | None = None

    def erased(self, erasure: Erasure) -> Self:
        return self
