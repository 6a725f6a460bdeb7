from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import kept_for_shell


class Attached(Event, tag="agent.attached", kw_only=True):
    """An agent began to report on a session. `process` is the harness's id and start time."""

    session: str
    harness: str
    process: tuple[int, int] | None = None

    def erased(self, erasure: Erasure) -> Self | None:
        return kept_for_shell(erasure, self.session, self)
