"""What an agent did, read from its tool calls in any harness. Pure.

Paths are as the agent wrote them, so they may be relative to the session's folder.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import recalld_harnesses as harnesses
from recalld.features.sessions import shell
from recalld_harnesses.shared.shell import command_line as command_line
from recalld_protocol.entries import Block, ToolCall, ToolResult

_SHELLS = frozenset(tool for each in harnesses.every() for tool in each.shell_tools)
_EDITORS = frozenset(tool for each in harnesses.every() for tool in each.edit_tools)
_PATCHERS = frozenset(tool for each in harnesses.every() for tool in each.patch_tools)
_READERS = frozenset(tool for each in harnesses.every() for tool in each.read_tools)
_PATHS = tuple(name for each in harnesses.every() for name in each.path_arguments)
_PATCHES = tuple(name for each in harnesses.every() for name in each.patch_arguments)
_STILL_RUNNING = tuple(text for each in harnesses.every() for text in each.still_running)
_DECLINED = re.compile("|".join(text for each in harnesses.every() for text in each.declined))
_CANCELLED = re.compile("|".join(text for each in harnesses.every() for text in each.cancelled))
_POLLING = tuple(name for each in harnesses.every() for name in each.polling_arguments)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_PATCH_COMMAND = re.compile(r"(?:^|&&)\s*apply_patch\s")
# A model without a tool for reading prints a file with one of these.
_PRINTED = re.compile(
    r"(?:cat(?: -n)?|nl -ba|sed -n \S+|(?:head|tail)(?: -n ?\d+| -\d+)?)"
    r"((?: +\.?[\w/][\w./-]*)+)(?: \|.*)?"
)


@dataclass(frozen=True)
class Ran:
    """`failed` is None without an outcome: the command runs on, or it never ran.

    It is `declined` if the user, or a permission rule of theirs, refused it, and `cancelled` if
    the harness gave up on it. `call` is an id.
    """

    command: str
    failed: bool | None
    output: str
    declined: bool = False
    call: str = field(default="", compare=False)
    cancelled: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Touched:
    path: str
    edited: bool
    call: str = field(default="", compare=False)


def activities(blocks: Iterable[Block]) -> Iterator[Ran | Touched]:
    """In the order of the calls. A call that failed touched no file; an unanswered one may have."""
    calls: list[ToolCall] = []
    latest: dict[str, int] = {}
    results: dict[int, ToolResult] = {}
    # A harness may write a result before its call.
    early: dict[str, ToolResult] = {}
    for block in blocks:
        if isinstance(block, ToolCall):
            latest[block.id] = len(calls)
            calls.append(block)
        elif isinstance(block, ToolResult) and block.call_id in latest:
            results[latest[block.call_id]] = block
        elif isinstance(block, ToolResult):
            early[block.call_id] = block
    uses = Counter(call.id for call in calls)
    _join_polls(calls, results)
    for number, call in enumerate(calls):
        written_before = early.get(call.id) if uses[call.id] == 1 else None
        yield from _effects(call, results.get(number, written_before))


def is_command(call: ToolCall) -> bool:
    return call.name.lower() in _SHELLS


def is_declined(result: ToolResult) -> bool:
    return result.is_error and bool(_DECLINED.match(result.text))


def files_to_edit(tool: str, arguments: Any) -> list[str]:
    """The paths that a call is about to change, from a transcript or from a hook's payload."""
    if tool.lower() in _EDITORS:
        return _named_file(arguments)
    if tool.lower() in _PATCHERS:
        patch = _field(arguments, "command", "input", "patch", *_PATCHES)
    elif _PATCH_COMMAND.search(patch := command_of(tool, arguments)) is None:
        return []
    return list(dict.fromkeys(_PATCHED.findall(patch)))


def files_to_read(tool: str, arguments: Any) -> list[str]:
    """The paths that a call shows to the model, also in the steps of a longer command."""
    if tool.lower() in _READERS:
        return _named_file(arguments)
    paths, folder = list[str](), ""
    for step in shell.steps(command_of(tool, arguments)):
        words = [word if " " in word else word.strip("'\"") for word in step.words]
        if words[0] == "cd":
            folder = os.path.join(folder, words[-1])
        elif printed := _PRINTED.fullmatch(" ".join(words)):
            paths += (os.path.join(folder, path) for path in printed[1].split())
    return list(dict.fromkeys(paths))


def command_of(tool: str, arguments: Any) -> str:
    """The command line that a call runs, or "" if the tool is no shell."""
    if tool.lower() not in _SHELLS:
        return ""
    words = arguments.get("command") if isinstance(arguments, dict) else None
    if isinstance(words, list):
        return command_line([str(word) for word in words])
    return _field(arguments, "command", "cmd")


def _ran(call: str, command: str, result: ToolResult | None) -> Ran:
    if not result:
        return Ran(command, None, "", call=call)
    if is_declined(result):
        return Ran(command, None, result.text, declined=True, call=call)
    text = result.text
    if _is_cancelled(result):
        return Ran(command, None, text, call=call, cancelled=True)
    runs_on = not result.is_error and text.startswith(_STILL_RUNNING)
    return Ran(command, None if runs_on else result.is_error, text, call=call)


def _is_cancelled(result: ToolResult) -> bool:
    return result.is_error and bool(_CANCELLED.match(result.text))


def _join_polls(calls: list[ToolCall], results: dict[int, ToolResult]) -> None:
    """A command that ran on gets the outcome and output of the calls that waited for it."""
    running: dict[str, tuple[int, list[str]]] = {}
    for number, call in enumerate(calls):
        if not (result := results.get(number)) or _is_cancelled(result):
            continue
        runs_on = result.text.startswith(_STILL_RUNNING)
        notice, _, output = result.text.partition("\n") if runs_on else ("", "", result.text)
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        name = next((str(arguments[each]) for each in _POLLING if each in arguments), "")
        if name in running:
            running[name][1].append(output)
            if not runs_on:
                start, outputs = running.pop(name)
                results[start] = ToolResult(calls[start].id, "\n".join(outputs), result.is_error)
        elif runs_on:
            running[notice.split()[-1]] = number, [output]


def _effects(call: ToolCall, result: ToolResult | None) -> Iterator[Ran | Touched]:
    edited = files_to_edit(call.name, call.arguments)
    command = "" if edited else command_of(call.name, call.arguments)
    if command:
        yield _ran(call.id, command, result)
    if result and result.is_error:
        return
    yield from (Touched(path, edited=True, call=call.id) for path in edited)
    if call.name.lower() in _READERS:
        yield from (
            Touched(path, edited=False, call=call.id) for path in _named_file(call.arguments)
        )
    elif printed := _PRINTED.fullmatch(command):
        yield from (Touched(path, edited=False, call=call.id) for path in printed[1].split())


def _named_file(arguments: Any) -> list[str]:
    if isinstance(arguments, dict) and isinstance(several := arguments.get("paths"), list):
        return [path for path in several if isinstance(path, str)]
    path = _field(arguments, "file_path", "notebook_path", "path", *_PATHS)
    return [path] if path else []


def _field(arguments: Any, *names: str) -> str:
    """The first of these arguments that is text. A free-form tool has only the one."""
    values = map(arguments.get, names) if isinstance(arguments, dict) else [arguments]
    return next((value for value in values if isinstance(value, str)), "")
