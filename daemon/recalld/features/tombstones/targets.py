"""What a purge can be asked to erase, other than a text."""

from dataclasses import dataclass
from datetime import datetime

from recalld.core.store.erasure import Erasure


@dataclass(frozen=True)
class Target:
    """`projects` are all the ids of one project.

    The `blanked` memories, sessions and entries lose all their text: another store purged a text
    from them, which this one is not told. The `unplaced` ones, and projects, had it in the name of
    a folder or project, and lose those names too.
    """

    memory: str | None = None
    session: str | None = None
    projects: tuple[str, ...] = ()
    before: datetime | None = None
    blanked: frozenset[str] = frozenset()
    unplaced: frozenset[str] = frozenset()


def target_of(erasure: Erasure) -> Target:
    """It is empty for a purge of a text, and for one that is finished after a crash."""
    return erasure.target if isinstance(erasure.target, Target) else Target()
