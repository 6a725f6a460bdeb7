from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class Settled(Event, kw_only=True):
    """The lesson that has any of these `mentions` is no longer proposed.

    Their ids are made of entries' identities, so a purge has nothing to take out.
    """

    mentions: tuple[str, ...]

    identities = frozenset({"mentions", "memory"})

    def erased(self, erasure: Erasure) -> Self:
        return self


class Accepted(Settled, tag="lesson.accepted", kw_only=True):
    memory: str


class Dismissed(Settled, tag="lesson.dismissed"):
    pass
