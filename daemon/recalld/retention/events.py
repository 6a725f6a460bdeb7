from datetime import datetime

from recalld.store.events import Event


class Paused(Event, tag="retention.paused", kw_only=True):
    """Nothing said from this commit's time on is stored. It replaces a pause in force."""

    until: datetime | None = None


class Resumed(Event, tag="retention.resumed"):
    pass


class ProjectSwitched(Event, tag="retention.project_switched", kw_only=True):
    project: str
    retained: bool | None = None
