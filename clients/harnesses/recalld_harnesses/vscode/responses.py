"""What VS Code shows of a response, as messages. Pure."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct, field

from recalld_harnesses.shared import workspaces
from recalld_harnesses.shared.shell import command_result
from recalld_harnesses.vscode import DECLINED
from recalld_protocol.entries import Block, Role, Text, Thinking, ToolCall, ToolResult

# The values of `isConfirmed` for a call that was denied or skipped.
_REFUSED = (0, 5)
_PROSE = (None, "markdownContent", "inlineReference")
_EDITS = ("textEditGroup", "notebookEditGroup")
_TOOL = "toolInvocationSerialized"
# The fences that it draws around an edit.
_BARE_FENCE = re.compile(r"\s*(?:```+\w*\s*)*")

Said = tuple[Role, list[Block]]


class _Output(Struct, rename="camel"):
    text: str = ""
    exit_code: int | None = None


class _Terminal(Struct, rename="camel"):
    command_line: dict[str, Any] = {}
    command: str = ""
    terminal_command_output: _Output | None = None
    terminal_command_state: _Output | None = None


class _Call(Struct, rename="camel"):
    tool_id: str = "tool"
    invocation_message: dict[str, Any] | str | None = None
    is_confirmed: dict[str, Any] | bool | None = None
    result_error: Any = None
    result_details: Any = None
    data: dict[str, Any] | None = field(default=None, name="toolSpecificData")


def said(response: list[Any], id: str) -> Iterator[list[Said]]:
    """The messages of each step. Progress notes, buttons and the like are left out."""
    parts = [each if isinstance(each, dict) else {"value": each} for each in response]
    kept = [each for each in parts if each.get("kind") in (*_PROSE, *_EDITS, _TOOL, "thinking")]
    calls = (f"{id}.{number}" for number in range(len(kept)))
    for is_prose, run in groupby(kept, lambda part: part.get("kind") in _PROSE):
        if not is_prose:
            yield from filter(None, (_step(part, next(calls)) for part in run))
        elif not _BARE_FENCE.fullmatch(text := "".join(map(_prose, run))):
            yield [("assistant", [Text(_without_open_fence(text))])]


def _prose(part: dict[str, Any]) -> str:
    if not isinstance(target := part.get("inlineReference"), dict):
        value = part["content"].get("value") if isinstance(part.get("content"), dict) else None
        return str(value or part.get("value") or "")
    place = target.get("uri", target)
    file = os.path.basename(str(place.get("path", ""))) if isinstance(place, dict) else ""
    return f"`{part.get('name') or target.get('name') or file}`"


def _without_open_fence(text: str) -> str:
    """Prose that touches an edit has one of its fences."""
    lines = text.strip().split("\n")
    fences = [number for number, line in enumerate(lines) if line.startswith("```")]
    if fences[:1] == [0] and lines[0] == "```" and lines[1:2] == [""]:
        lines, fences = lines[1:], [each - 1 for each in fences[1:]]
    if len(fences) % 2 and fences[-1] == len(lines) - 1:
        lines.pop()
    return "\n".join(lines).strip()


def _step(part: dict[str, Any], id: str) -> list[Said]:
    if part["kind"] == "thinking":
        value = part.get("value") or ""
        thought = "".join(map(str, value)) if isinstance(value, list) else str(value)
        return [("assistant", [Thinking(thought)])] if thought.strip() else []
    if part["kind"] in _EDITS:
        return [("assistant", [ToolCall(id, "edit", {"path": _path(part.get("uri"))})])]
    call, result = _call(msgspec.convert(part, _Call), id)
    asked: Said = ("assistant", [call])
    return [asked, ("tool", [result])] if result else [asked]


def _call(tool: _Call, id: str) -> tuple[ToolCall, ToolResult | None]:
    if tool.data and tool.data.get("kind") == "terminal":
        call, result = _command(msgspec.convert(tool.data, _Terminal), id)
    else:
        call, result = _other_call(tool, id)
    confirmed = tool.is_confirmed
    if confirmed is False or (isinstance(confirmed, dict) and confirmed.get("type") in _REFUSED):
        return call, ToolResult(id, DECLINED, is_error=True)
    return call, result


def _command(terminal: _Terminal, id: str) -> tuple[ToolCall, ToolResult | None]:
    """Without an exit code, it runs on or its shell did not tell."""
    versions = map(terminal.command_line.get, ("userEdited", "toolEdited", "original"))
    command = str(next(filter(None, versions), terminal.command)).strip()
    output = (terminal.terminal_command_output or _Output()).text.replace("\r\n", "\n")
    code = (terminal.terminal_command_state or _Output()).exit_code
    call = ToolCall(id, "run_in_terminal", {"command": command})
    return call, None if code is None else command_result(id, code, output)


def _other_call(tool: _Call, id: str) -> tuple[ToolCall, ToolResult | None]:
    """Of most tools it keeps only the line that it showed."""
    shown = tool.invocation_message or ""
    shown = shown if isinstance(shown, dict) else {"value": shown}
    details = tool.result_details if isinstance(tool.result_details, dict) else {}
    arguments = {"input": details.get("input") or shown.get("value")}
    if isinstance(uris := shown.get("uris"), dict) and uris:
        arguments = {"path": _path(next(iter(uris.values())))}
    outputs = details["output"] if isinstance(details.get("output"), list) else []
    texts = (str(e.get("value", "")) for e in outputs if isinstance(e, dict) and e.get("isText"))
    text = "\n".join(texts) or (tool.result_error if isinstance(tool.result_error, str) else "")
    failed = bool(tool.result_error or details.get("isError"))
    result = ToolResult(id, text, failed) if text or failed else None
    return ToolCall(id, tool.tool_id, arguments), result


def _path(uri: Any) -> str:
    """Also on a remote machine."""
    return str(uri.get("path", "")) if isinstance(uri, dict) else workspaces.path_of(uri) or ""
