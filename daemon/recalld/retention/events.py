from datetime import datetime
from typing import Self

from recalld.store.doom import Doom
from recalld.store.events import Event


class Paused(Event, tag="retention.paused", kw_only=True):
    """Nothing said from this commit's time on is stored. It replaces a pause in force."""

    until: datetime | None = None

    def erased(self, doom: Doom) -> Self:
        return self


class Resumed(Event, tag="retention.resumed"):
    def erased(self, doom: Doom) -> Self:
        return self


class PauseImported(Event, tag="retention.pause_imported", kw_only=True):
    """Another store's pause. What was said during it stays out of this one too."""

    start: datetime
    stop: datetime

    def erased(self, doom: Doom) -> Self:
        return self


class ProjectSwitched(Event, tag="retention.project_switched", kw_only=True):
    project: str
    retained: bool | None = None

    def erased(self, doom: Doom) -> Self:
        return self
