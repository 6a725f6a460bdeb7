"""Cline's prompts and tools, which hooks and transcripts have alike. Pure.

One call may run several commands or read several files, and then has a result for each.
"""

import json
import re

from recalld_harnesses.cline import COMMANDS, READS
from recalld_harnesses.shared import markup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ADDED = markup.Tags("hook_context", "mode_notice", "file_content")
_WRAPPED = re.compile(r"<user_(input|command)(?: [^<>]*)?>(.*)</user_\1>", re.DOTALL)
_OWN = ("[SYSTEM]", "[TASK RESUMPTION]", "The user approved switching to act mode.")
_EXITED = re.compile(r"\[Command exited with code (-?\d{1,9})\]\n?")
_ENCODED = ('{"query"', '[{"query"', '{"error"', '{"content"')
# Where a call has its list, and where an item of that has its text. Models vary both.
_LISTS = {COMMANDS: ("commands",), READS: ("files", "file_paths", "paths")}
_ITEMS = {COMMANDS: ("command", "cmd"), READS: ("path", "file_path", "filePath")}


def typed(sent: str) -> str:
    """What the user wrote of a text that was sent in their name."""
    text = markup.WRAPPERS.removed(_ADDED.removed(sent)).strip()
    while found := _WRAPPED.fullmatch(text):
        text = found[2].strip()
    return "" if text.startswith(_OWN) else text


def steps(tool: str, arguments: "Any") -> "list[Any]":
    """The arguments of each command or read that a call asks for."""
    if tool not in _LISTS:
        return [arguments]
    listed = arguments
    if isinstance(arguments, dict):
        listed = next(filter(None, map(arguments.get, _LISTS[tool])), arguments)
    items = listed if isinstance(listed, list) and listed else [listed]
    return [{_ITEMS[tool][0]: _text(item, _ITEMS[tool])} for item in items]


def outcomes(output: "Any") -> list[tuple[str, bool]]:
    """The text of each result, and whether it failed."""
    if isinstance(output, str) and output.startswith(_ENCODED):
        try:
            output = json.loads(output)
        except ValueError:
            return [(output, False)]
    if isinstance(output, list) and all(isinstance(e, dict) and "success" in e for e in output):
        return list(map(_outcome, output))
    return [_outcome(output)]


def _outcome(result: "Any") -> tuple[str, bool]:
    if isinstance(result, list):
        texts = (each.get("text") if isinstance(each, dict) else each for each in result)
        return "\n".join(each for each in texts if isinstance(each, str)), False
    if not isinstance(result, dict):
        return str(result or ""), False
    if "content" in result:
        return _outcome(result["content"])[0], bool(result.get("isError"))
    if not result.keys() & {"success", "error"}:
        return json.dumps(result, ensure_ascii=False), False
    text, error = _outcome(result.get("result"))[0], str(result.get("error") or "")
    if error and (exited := _EXITED.match(text)):
        return f"Exit code {exited[1]}\n{text[exited.end() :]}".rstrip(), True
    return "\n".join(filter(None, (error, text))), bool(error) or result.get("success") is False


def _text(item: "Any", names: tuple[str, ...]) -> str:
    if not isinstance(item, dict):
        return str(item or "")
    more = item["args"] if isinstance(item.get("args"), list) else []
    return " ".join(map(str, (next(filter(None, map(item.get, names)), ""), *more)))
