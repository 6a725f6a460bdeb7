"""Options that several commands share."""

import os
import re
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from recalld_cli import ids
from recalld_protocol import limits, moments
from recalld_protocol.errors import RecallError
from recalld_protocol.tags import Match, TagGroup

_OPTION = re.compile(r"--?[A-Za-z][\w-]*(?:=|$)")


def _no_option(_: object, given: str | tuple[str, ...] | None) -> None:
    """Text may start with a dash, but a mistyped option must not pass for text."""
    for word in (given,) if isinstance(given, str) else given or ():
        if _OPTION.match(word) and "--" not in sys.argv:
            raise usage(f"{word} is no option.", "If it is text, put -- before it.")


FREE_TEXT = Parameter(allow_leading_hyphen=True, validator=_no_option)

Json = Annotated[bool, Parameter(help="Print the result as JSON.")]
Limit = Annotated[int | None, Parameter(alias="-n", help="How many to show.")]
Offset = Annotated[int, Parameter(help="How many to skip.")]
Moment = Annotated[
    str | None, Parameter(help="Such as yesterday, monday, 2h, 2026-02-05 or 2026-02-05T14:30.")
]


@Parameter(name="*")
@dataclass
class Project:
    here: Annotated[bool, Parameter(help="The project of the current folder.")] = False
    cwd: Annotated[Path | None, Parameter(help="The project of this folder.")] = None


@Parameter(name="*")
@dataclass
class Where(Project):
    session: Annotated[str | None, Parameter(help="This session.")] = None


@Parameter(name="*")
@dataclass
class TagFilter:
    tag: Annotated[list[str] | None, Parameter(help="Require this tag; may be repeated.")] = None
    tags_match: Annotated[Match | None, Parameter(help="How tags must match.")] = None
    tag_groups: Annotated[str | None, Parameter(help="A JSON list of and/or/not groups.")] = None


def place(where: Project | None, *, changing: bool = False) -> dict[str, Any]:
    where = where or Project()
    cwd = where.cwd or (Path() if where.here else None)
    session = where.session if isinstance(where, Where) else None
    return given(session=ids.session_if_any(session, changing=changing), cwd=cwd and absolute(cwd))


def tag_filter(tags: TagFilter | None) -> dict[str, Any]:
    tags = tags or TagFilter()
    try:
        groups = (
            msgspec.json.decode(tags.tag_groups, type=list[TagGroup]) if tags.tag_groups else None
        )
    except msgspec.DecodeError as error:
        raise usage(
            f"--tag-groups is wrong: {error}.", 'Write it as [{"not":{"tags":["draft"]}}].'
        ) from error
    return given(tags=tags.tag, tags_match=tags.tags_match, tag_groups=groups)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def absolute(path: Path) -> str:
    return os.path.abspath(path.expanduser())


def moment(text: str | None) -> datetime | None:
    return None if text is None else moments.span(text, datetime.now(UTC))[0]


def period(after: str | None, before: str | None) -> dict[str, Any]:
    start, end = moments.between(after, before, datetime.now(UTC))
    return given(after=start, before=end)


def milliseconds(seconds: float) -> int:
    """The daemon names the limit that a value such as inf is over."""
    return round(max(-1, min(10**12, seconds * 1000)))


def wait_ms(seconds: float, most_ms: int = limits.JOB_WAIT_MS_MAX) -> int:
    if not 0 <= seconds * 1000 <= most_ms:
        raise usage("--wait is out of range.", f"Give 0 to {most_ms // 1000} seconds.")
    return milliseconds(seconds)


def text_or_stdin(text: str) -> str:
    try:
        if text == "-":
            return _stdin().decode("utf-8-sig").rstrip("\r\n")
        return text.encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        raise usage("The input is not UTF-8 text.", "Convert it to UTF-8.") from error


def _stdin() -> bytes:
    if len(data := sys.stdin.buffer.read(limits.FRAME_BYTES_MAX + 1)) > limits.FRAME_BYTES_MAX:
        message = f"The input is over the limit of {limits.FRAME_BYTES_MAX} bytes."
        raise RecallError("limit", message, "Give less of it.")
    return data


def usage(message: str, hint: str) -> RecallError:
    return RecallError("invalid_params", message, hint)
