from typing import Any, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import kept_for_shell


class Followed(Event, tag="session.followed", kw_only=True):
    """The session's agent named this transcript: its own, or that of a `subagent`."""

    session: str
    path: str
    subagent: bool = False

    def erased(self, erasure: Erasure) -> Self | None:
        return kept_for_shell(erasure, self.session, self)


class SourceRead(Event, tag="session.source_read", kw_only=True):
    """How far a transcript has been read. `check` tells whether it was rewritten since.

    `missed` counts the lines that could not be understood since the last entry. `edition` is that
    of the harness's reader.
    """

    path: str
    session: str
    format: str
    offset: int
    lines: int
    check: int
    missed: int = 0
    state: dict[str, Any] = {}
    edition: int = 0

    identities = frozenset({"format", "state"})

    def erased(self, erasure: Erasure) -> Self | None:
        return kept_for_shell(erasure, self.session, self)
