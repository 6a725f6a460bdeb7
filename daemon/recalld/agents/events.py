from typing import Self

from recalld.store.doom import Doom
from recalld.store.events import Event


class Attached(Event, tag="agent.attached", kw_only=True):
    """An agent began to report on a session. `process` is the harness's id and start time."""

    session: str
    harness: str
    process: tuple[int, int] | None = None

    def erased(self, doom: Doom) -> Self | None:
        return None if doom.vanishes(self.session) else self
