from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from msgspec import Struct

from recalld.config import Settings
from recalld.retention.settings import ALL_KINDS, RetentionSettings
from recalld_protocol.entries import Role
from recalld_protocol.errors import Refusal
from recalld_protocol.retention import ContentKind, Decider


@dataclass(frozen=True)
class Pause:
    start: datetime
    stop: datetime | None

    def covers(self, moment: datetime) -> bool:
        return self.start <= moment and (self.stop is None or moment < self.stop)


class Policy(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """The filters that a flush applied. By default it hands everything to recall."""

    user: tuple[ContentKind, ...] = ALL_KINDS
    assistant: tuple[ContentKind, ...] = ALL_KINDS
    tool: tuple[ContentKind, ...] = ALL_KINDS
    include_calls: tuple[str, ...] = ("*",)
    exclude_calls: tuple[str, ...] = ()
    include_results: tuple[str, ...] = ("*",)
    exclude_results: tuple[str, ...] = ()

    def admits(self, role: Role, kind: ContentKind, tool: str | None) -> bool:
        kinds = getattr(self, role)
        if kind == "tool_result":
            # All that a tool says is its result, so its `text` means that too.
            listed = kind in kinds or (role == "tool" and "text" in kinds)
            return listed and _passes(tool, self.include_results, self.exclude_results)
        if kind == "tool_call":
            return kind in kinds and _passes(tool, self.include_calls, self.exclude_calls)
        return kind in kinds


EVERYTHING = Policy()
NOTHING = Policy(user=(), assistant=(), tool=())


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
            f'Run `recall session context {session} "TEXT"`, or with "" if it needs none.',
        )


def _passes(tool: str | None, included: Iterable[str], excluded: Iterable[str]) -> bool:
    def listed(patterns: Iterable[str]) -> bool:
        # One harness's `read` is another's `Read`.
        return any(fnmatchcase((tool or "").lower(), pattern.lower()) for pattern in patterns)

    return listed(included) and not listed(excluded)
