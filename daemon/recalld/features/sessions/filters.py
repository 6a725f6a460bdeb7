"""The filters between what is stored and what is recalled. Pure."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import get_args

from msgspec import Struct

from recalld_protocol.entries import Role
from recalld_protocol.retention import ContentKind

ALL_KINDS: tuple[ContentKind, ...] = get_args(ContentKind)


class Policy(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """The filters that a flush applied. By default it hands everything to recall."""

    user: tuple[ContentKind, ...] = ALL_KINDS
    """Which kinds of the user's content are recalled."""
    assistant: tuple[ContentKind, ...] = ALL_KINDS
    """The same for the agent's."""
    tool: tuple[ContentKind, ...] = ALL_KINDS
    """The same for tools'."""
    include_calls: tuple[str, ...] = ("*",)
    """Only these tools' calls are recalled. Names are patterns, in any case."""
    exclude_calls: tuple[str, ...] = ()
    """These tools' calls are not."""
    include_results: tuple[str, ...] = ("*",)
    """Only these tools' results are recalled."""
    exclude_results: tuple[str, ...] = ()
    """These tools' results are not."""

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


def _passes(tool: str | None, included: Iterable[str], excluded: Iterable[str]) -> bool:
    def listed(patterns: Iterable[str]) -> bool:
        # One harness's `read` is another's `Read`.
        return any(fnmatchcase((tool or "").lower(), pattern.lower()) for pattern in patterns)

    return listed(included) and not listed(excluded)
