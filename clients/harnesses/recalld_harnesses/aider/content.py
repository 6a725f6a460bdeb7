"""What was said and done in one launch of Aider. Pure."""

import re
from collections.abc import Iterator, Sequence

from recalld_harnesses.aider.speakers import Run
from recalld_harnesses.shared.shell import USER_SHELL
from recalld_protocol.entries import Block, Role, Text, Thinking, ToolCall, ToolResult

Said = tuple[Role, list[Block]]

_COMMAND = re.compile(r"(/[a-z-]+(?=\s|\Z)|!)\s*(.*)", re.DOTALL)
_THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)</\1>", re.DOTALL)
_FENCE = re.compile(r"^(`{3,})[^\n`]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_CHANGE = re.compile(r"^<{5,9} SEARCH|^@@ ", re.MULTILINE)
_APPLIED = re.compile(r"^Applied edit to (.+)", re.MULTILINE)
_RUNNING = re.compile(r"^Running (.+)", re.MULTILINE)
# `/test` adds the output only if the command fails. The history never has the output itself.
_OUTPUT_ADDED = re.compile(r"^Added \d+ lines? of output to the chat\.", re.MULTILINE)


def said(runs: Sequence[Run], index: int) -> Iterator[Said]:
    """Of one run. What came of it is in the program's notices that follow."""
    run, following = runs[index], runs[index + 1 : index + 2]
    notices = next((each.text for each in following if each.speaker == "program"), "")
    if run.speaker == "user":
        yield from _typed(run.text, notices, index)
    elif run.speaker == "model":
        yield from _reply(run.text, notices, index)


def _typed(text: str, notices: str, index: int) -> Iterator[Said]:
    """A prompt that follows `/ask` or the like is written once more by itself."""
    if not (command := _COMMAND.fullmatch(text)):
        yield "user", [Text(text)] if text != "<blank>" else []
        return
    name, rest = command.groups()
    if name in ("/run", "!", "/test") and rest:
        call = ToolCall(f"{USER_SHELL}-{index}", "shell", {"command": rest})
        yield "user", [call]
        if name == "/test":
            yield "tool", [ToolResult(call.id, "", bool(_OUTPUT_ADDED.search(notices)))]


def _reply(text: str, notices: str, index: int) -> Iterator[Said]:
    """Its words come last: they explain the edits, and no other answer follows."""
    thoughts = [Thinking(each.strip()) for _, each in _THINKING.findall(text)]
    paths = _APPLIED.findall(notices)
    prose, changes = _without_changes(_THINKING.sub("", text), paths)
    yield "assistant", [*thoughts]
    for number, path in enumerate(paths):
        arguments = {"path": path, "change": "\n".join(changes[path])}
        call = ToolCall(f"edit-{index}-{number}", "edit", arguments)
        yield "assistant", [call]
        yield "tool", [ToolResult(call.id, f"Applied edit to {path}")]
    for number, command in enumerate(_RUNNING.findall(notices)):
        yield "assistant", [ToolCall(f"run-{index}-{number}", "shell", {"command": command})]
    yield "assistant", [Text(prose)] if prose else []


def _without_changes(reply: str, paths: list[str]) -> tuple[str, dict[str, list[str]]]:
    """The words of a reply, and the code for each file, which is named before or in its fence."""
    changes: dict[str, list[str]] = {path: [] for path in paths}
    kept, position = [], 0
    for fence in _FENCE.finditer(reply):
        before, _, label = reply[position : fence.start()].rstrip().rpartition("\n")
        named = (label.strip("*`#: "), *fence[2].partition("\n")[0].split()[-1:])
        if path := next((each for each in named if each in changes), None):
            changes[path].append(fence[2])
        # A change that was not applied is no answer either.
        if path or _CHANGE.search(fence[2]):
            is_name = path == named[0] or " " not in named[0]
            kept.append(before.rstrip() if is_name else f"{before}\n{label}")
        else:
            kept.append(reply[position : fence.end()])
        position = fence.end()
    return "".join((*kept, reply[position:])).strip(), changes
