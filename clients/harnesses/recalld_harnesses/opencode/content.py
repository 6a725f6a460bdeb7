"""What the parts of one of OpenCode's messages say. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET

from recalld_harnesses.opencode import prompts
from recalld_harnesses.opencode.rows import Part, Said, State
from recalld_harnesses.shared import markup
from recalld_harnesses.shared.shell import USER_SHELL, command_result
from recalld_protocol.entries import Block, Role, Summary, Text, Thinking, ToolCall, ToolResult

_USER_RAN = "The following tool was executed by the user"
_FEEDBACK = " with the following feedback: "
_ENDED = ("completed", "error")


class Piece(NamedTuple):
    """One entry. `at` is in milliseconds, if the part has a time of its own."""

    role: Role
    blocks: list[Block]
    at: int | None = None


def typed(said: Said) -> str:
    """Files, reminders and recalld's own text come as synthetic parts."""
    own = (each for each in said.content if not (each.synthetic or each.ignored))
    text = "\n".join(each.text for each in own if each.type == "text")
    return markup.WRAPPERS.removed(prompts.typed(text))


def announces_command(said: Said) -> bool:
    """Whether the next message holds a command that the user ran."""
    return [(each.text, each.synthetic) for each in said.content] == [(_USER_RAN, True)]


def commands(said: Said) -> Iterator[Piece]:
    for part in said.content:
        if part.state.status in _ENDED:
            call = ToolCall(USER_SHELL, part.tool, part.state.input)
            yield Piece("user", [call, _result(call.id, part.state)])


def answer(said: Said, *, closed: bool) -> Iterator[Piece]:
    """Parts are updated in place. Until the message is `closed`, only final ones are given."""
    if said.summary is True:
        text = "\n".join(each.text for each in said.content if each.type == "text")
        if closed and text:
            yield Piece("assistant", [Summary(text, compaction=True)])
        return
    for part in said.content:
        if part.type in ("text", "reasoning"):
            if not (closed or part.time.end):
                return
            if part.text.strip() and not part.synthetic:
                block = Text(part.text) if part.type == "text" else Thinking(part.text)
                yield Piece("assistant", [block], part.time.start)
        elif part.type == "tool":
            yield from _tool_use(part)
            if not (closed or part.state.status in _ENDED):
                return


def _tool_use(part: Part) -> Iterator[Piece]:
    state = part.state
    if state.status not in ("running", *_ENDED):
        return
    call = ToolCall(part.call or part.id, part.tool or part.name, state.input)
    # A running tool's start is set anew with each line that it prints.
    yield Piece("assistant", [call])
    if state.status in _ENDED:
        result = _result(call.id, state)
        refusal, _, words = result.text.partition(_FEEDBACK)
        if words and result.is_error and refusal.startswith("The user rejected"):
            result.text = f"{refusal}."
        else:
            words = _answers(state) if call.name == "question" else ""
        yield Piece("tool", [result], state.time.end)
        if words:
            yield Piece("user", [Text(words)], state.time.end)


def _result(call: str, state: State) -> ToolResult:
    """A command that failed is stored as completed. One that was stopped has no exit code."""
    if state.status == "error":
        error = state.error if isinstance(state.error, str) else state.error.message
        return ToolResult(call, error, is_error=True)
    text = state.output or "\n".join(each.text for each in state.content)
    code = state.metadata.exit if state.metadata else UNSET
    if isinstance(code, int):
        return command_result(call, code, text.removeprefix("(no output)"))
    return ToolResult(call, text, is_error=code is None)


def _answers(state: State) -> str:
    chosen = state.metadata.answers if state.metadata else None
    lists = (each for each in chosen if isinstance(each, list)) if isinstance(chosen, list) else ()
    return "\n".join(", ".join(map(str, each)) for each in lists if each)
