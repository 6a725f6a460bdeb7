"""What every transcript format provides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Protocol

from msgspec import UNSET, Struct, UnsetType

from recalld_protocol.entries import Entry, ToolResult

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# The call id of a command that the user ran.
USER_SHELL = "user-shell"


class UnknownLine(Exception):
    """Valid JSON of a kind that this version does not know. `link` keeps its children attached."""

    def __init__(self, link: "Link | None" = None) -> None:
        self.link = link


class Message(Struct, frozen=True):
    """`identity` and `formerly` are as in `rules.Arrival`."""

    entry: Entry
    identity: str | None = None
    formerly: str | None = None


class Link(Struct, frozen=True):
    """A line that is part of the tree but holds nothing to remember."""

    id: str
    parent: str | UnsetType | None = UNSET


@dataclass
class Header:
    """What the lines so far have said of the session. `about` has fields of `Described`.

    `cwd` is where it began, and `moved_to` where this reading last saw it at work.
    """

    session: str | None = None
    cwd: str | None = None
    about: dict[str, Any] = field(default_factory=dict)
    moved_to: str | None = None


class Parser(Protocol):
    harness: ClassVar[str]
    header: Header
    # All that a later pass needs to go on from here. It is logged, so it holds no text.
    state: dict[str, Any]

    def __init__(self, path: str, state: dict[str, Any]) -> None: ...

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Whether a file that opens with this line is of this format."""

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        """Raises UnknownLine, or ValueError for a broken one."""


def moment(timestamp: datetime | None) -> datetime:
    if timestamp is None:
        raise ValueError("it has no timestamp")
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def command_result(call: str, exit_code: int, output: str) -> ToolResult:
    """An outcome that can be searched for, even if the command printed nothing."""
    if exit_code or not output:
        output = f"Exit code {exit_code}\n{output}".rstrip()
    return ToolResult(call, output, is_error=exit_code != 0)
