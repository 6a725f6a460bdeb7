from datetime import datetime
from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import SESSIONS


class Paused(Event, tag="retention.paused", kw_only=True):
    """Nothing said from this commit's time on is stored. It replaces a pause in force."""

    until: datetime | None = None

    def erased(self, erasure: Erasure) -> Self:
        return self


class Resumed(Event, tag="retention.resumed"):
    def erased(self, erasure: Erasure) -> Self:
        return self


class PauseImported(Event, tag="retention.pause_imported", kw_only=True):
    """Another store's pause. What was said during it stays out of this one too."""

    start: datetime
    stop: datetime

    def erased(self, erasure: Erasure) -> Self:
        return self


class ProjectSwitched(Event, tag="retention.project_switched", kw_only=True):
    project: str
    retained: bool | None = None

    def erased(self, erasure: Erasure) -> Self:
        return self


class Withheld(Event, tag="session.withheld", kw_only=True):
    """Retention kept out the entries with these keys. Unless `final`, a backfill may store them."""

    session: str
    keys: list[str]
    final: bool = False

    identities = frozenset({"keys"})

    def erased(self, erasure: Erasure) -> Self | None:
        return None if self.session in erasure[SESSIONS] else self


class Released(Event, tag="session.released", kw_only=True):
    """What was withheld since the session's last stored entry may be stored after all."""

    session: str

    def erased(self, erasure: Erasure) -> Self | None:
        return None if self.session in erasure[SESSIONS] else self
