from dataclasses import dataclass
from datetime import datetime

from recalld.core.config import Settings
from recalld.features.retention.settings import RetentionSettings
from recalld.features.sessions.filters import NOTHING, Policy
from recalld_protocol.errors import Refusal
from recalld_protocol.retention import Decider


@dataclass(frozen=True)
class Pause:
    start: datetime
    stop: datetime | None

    def covers(self, moment: datetime) -> bool:
        return self.start <= moment and (self.stop is None or moment < self.stop)


def in_force(settings: Settings) -> RetentionSettings:
    """Refuses while a mistake leaves it unknown what may be stored."""
    if mistake := settings.closed.get(RetentionSettings.table):
        raise Refusal(
            "privacy",
            f"Nothing is recorded while the retention settings are wrong: {mistake}.",
            "Correct them, then run `recall config --reload`.",
        )
    return settings[RetentionSettings]


def policy(settings: RetentionSettings, *, subagent: bool) -> Policy:
    if subagent and not settings.subagents:
        return NOTHING
    return Policy(**{name: getattr(settings, name) for name in Policy.__struct_fields__})


def decide(
    settings: Settings, session: bool | None, project: bool | None, marked: bool | None = None
) -> tuple[bool, Decider]:
    """The nearest choice wins: the session's own, its launch's, its project's, the default.

    A transcript's mark is a choice of the session's, but one that says yes was often made unasked,
    and so beats only the default.
    """
    default = in_force(settings).default
    if session is not None:
        return session, "session"
    if marked is False:
        return False, "session"
    if settings.origins.get(f"{RetentionSettings.table}.default") == "launch":
        return default, "launch"
    if project is not None:
        return project, "project"
    return (True, "session") if marked and not default else (default, "settings")


def guard(settings: RetentionSettings, session: str, extra_context: str | None) -> None:
    """An empty extra context is an answer. Only one that was never given blocks a flush."""
    if settings.require_extra_context and extra_context is None:
        raise Refusal(
            "conflict",
            f"The session {session} is not flushed until it has its extra context.",
            f'Run `recall session extra-context {session} "TEXT"`, or with "" if it needs none.',
        )
