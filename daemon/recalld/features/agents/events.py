from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class Attached(Event, tag="agent.attached", kw_only=True):
    """An agent began to report on a session. `process` is the harness's id and start time."""

    session: str
    harness: str
    process: tuple[int, int] | None = None

    def erased(self, erasure: Erasure) -> Self | None:
        return None if erasure.vanishes(self.session) else self
