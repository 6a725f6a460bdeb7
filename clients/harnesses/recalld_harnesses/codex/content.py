"""What a Codex item says, once the harness's own words are taken out. Pure."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from recalld_harnesses.shared import lines, markup
from recalld_harnesses.shared.shell import USER_SHELL, command_line, command_result
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Image, Summary, Text, ToolCall, ToolResult

_INJECTED = markup.Tags(
    "environment_context",
    "user_instructions",
    "turn_aborted",
    "subagent_notification",
    "hook_prompt",
    "skill",
)
_ENVELOPES = markup.Tags(
    "(?:apps|plugins|skills|environments|developer)_instructions",
    "agent_message_board_notification",
    "codex_(?:internal_context|delegation)",
    "collaboration_mode",
    "current_time_reminder",
    "goal_context",
    "heartbeat",
    "ide_selection",
    "image_resize_notice",
    "in-app-browser-context",
    "model_switch",
    "recommended_plugins",
    "user_action",
)
_WARNING = re.compile(
    r"Warning: (?:apply_patch was requested via|Your account was flagged|The maximum number of)"
)
_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)")
_INJECTED_PART = re.compile(r"# AGENTS\.md instructions|</?image(?: [^<>]*)?>\Z")
_EDITOR_CONTEXT_END = "## My request for Codex:"
_SUMMARY_OPENING = re.compile(r"\AAnother language model started to solve this problem.*\n?")
# Codex puts a few lines about the run before a tool's output.
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?"
    r"(?:(?:Chunk ID:|Wall time:?|Duration:|Original token count:|Total output lines:) .*\n"
    r"|(?:Exit code:|Process exited with code) (?P<code>-?\d{1,9})\n"
    r"|(?P<running>Process running with session ID .*\n)"
    r"|Script (?:completed|running .*|(?P<failed>failed|terminated))\n"
    r"){1,8}(?:Output:(?:\n|\Z))?"
)
# A call that never ran, or was cut off, has only these words to show for it.
_FAILURE = re.compile(
    r"\w+ (?:verification )?failed(?::| for `)|aborted\b|failed to parse|unsupported call"
    r"|[\w ]{,20}rejected by"
)
_FAILED_IN_SCRIPT = re.compile(r'^\{"chunk_id":.{,99}"exit_code":-?[1-9]', re.MULTILINE)
_MCP_TOOL = re.compile(r"\btools\.(mcp__\w+)")


class Part(Struct):
    text: str = ""
    image_url: str | None = None


class _Labels(Struct):
    content_item_kinds: list[str] | None = None


class Item(Struct):
    """What the model was sent or has answered: the payload of a `response_item`."""

    type: str
    id: Name | None = None
    role: str = ""
    content: list[Part] | None = None
    summary: list[Part] | None = None
    call_id: Name | None = None
    name: str = ""
    namespace: str | None = None
    arguments: Any = None
    input: str | None = None
    action: Any = None
    output: str | list[Part] = ""
    labels: _Labels | None = field(default=None, name="internal_chat_message_metadata_passthrough")


class _Change(Struct):
    type: str
    content: str = ""
    unified_diff: str = ""
    move_path: str | None = None


class _McpResult(Struct):
    content: list[Part] = []


class _McpError(Struct):
    message: str = ""


class Completed(Struct):
    """What Codex has done: the item of an `item_completed` event."""

    type: str
    id: Name
    status: str = ""
    command: list[str] = []
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: dict[str, _Change] = {}
    stdout: str | None = None
    stderr: str | None = None
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: _McpResult | None = None
    error: _McpError | None = None


class _Metadata(Struct):
    exit_code: int


class _ShellOutput(Struct):
    output: str
    metadata: _Metadata


class _Answer(Struct):
    answers: list[str] = []


class _Answers(Struct):
    answers: dict[str, _Answer]


_answers = msgspec.json.Decoder(_Answers)
_shell_outputs = msgspec.json.Decoder(_ShellOutput)
_arguments = msgspec.json.Decoder()


def text(parts: list[Part] | None) -> str:
    return "\n".join(part.text for part in parts or () if part.text)


def sent(item: Item) -> list[Block]:
    """The user's own parts of a message. Codex labels each part; earlier versions did not."""
    parts = item.content or []
    kinds = (item.labels and item.labels.content_item_kinds) or []
    if len(kinds) != len(parts):
        kinds = ["unknown"] * len(parts)
    return [block for part, kind in zip(parts, kinds, strict=True) for block in _sent(part, kind)]


def typed(blocks: list[Block]) -> list[Block]:
    """The blocks without the envelopes of features and wrappers, which may have no label."""
    kept: list[Block] = []
    for block in blocks:
        if not isinstance(block, Text):
            kept.append(block)
        elif not _WARNING.match(block.text):
            said = markup.WRAPPERS.removed(_ENVELOPES.removed(block.text))
            kept += [Text(said)] if said.strip() else []
    return kept


def answers(result: str) -> str:
    """What the user chose or wrote for `request_user_input`, one to a line."""
    try:
        given = _answers.decode(result).answers.values()
    except ValueError:
        return ""
    return "\n".join(line.removeprefix("user_note: ") for each in given for line in each.answers)


def folder(item: Item) -> str | None:
    found = _FOLDER.search(text(item.content)) if item.role == "user" else None
    return found[1].strip() if found else None


def summary(message: str) -> Summary:
    return Summary(_SUMMARY_OPENING.sub("", message), compaction=True)


def call(item: Item, id: str) -> ToolCall:
    if item.type == "local_shell_call":
        return ToolCall(id, "shell", item.action)
    if item.type == "web_search_call":
        return ToolCall(id, "web_search", item.action)
    name = item.name
    if item.namespace and item.namespace.startswith("mcp__"):
        name = f"{item.namespace.removesuffix('__')}__{name}"
    if item.input is None:
        return ToolCall(id, name, _decoded(item.arguments))
    # Filters go by a tool's name, and must also catch a script that calls the tool.
    inner = sorted(set(_MCP_TOOL.findall(item.input))) if name == "exec" else []
    return ToolCall(id, "+".join(inner) or name, item.input)


def result(item: Item, id: str, standing: str | None) -> list[Block]:
    """`standing` is "failed" or "declined" if an earlier event said so."""
    parts = [Part(item.output)] if isinstance(item.output, str) else item.output
    found = _outcome(id, text(parts))
    found.is_error |= standing in ("failed", "declined")
    if standing == "declined" and "rejected by user" not in found.text:
        found.text = f"declined\n{found.text}"
    return [found, *(_image(part.image_url) for part in parts if part.image_url)]


def script_error(item: Item, id: str) -> list[Block]:
    """Why a script failed. All else that it printed is in the results of its calls."""
    output = item.output if isinstance(item.output, str) else text(item.output)
    _, found, error = output.rpartition("Script error:\n")
    failed = found and output.startswith("Script failed")
    return [ToolCall(id, "exec"), ToolResult(id, error, is_error=True)] if failed else []


def completed_call(done: Completed) -> ToolCall:
    """The call as a model without code mode would have made it."""
    if done.type == "CommandExecution":
        return ToolCall(done.id, "exec_command", {"cmd": command_line(done.command)})
    if done.type == "FileChange":
        changes = "".join(_patch(path, change) for path, change in done.changes.items())
        return ToolCall(done.id, "apply_patch", f"*** Begin Patch\n{changes}*** End Patch\n")
    return ToolCall(done.id, f"mcp__{done.server}__{done.tool}", done.arguments)


def completed_result(done: Completed) -> ToolResult:
    if done.status == "declined":
        return ToolResult(done.id, done.status, is_error=True)
    if done.exit_code is not None:
        return command_result(done.id, done.exit_code, done.aggregated_output or "")
    reply = done.error.message if done.error else text(done.result.content if done.result else None)
    output = "\n".join(filter(None, (done.aggregated_output, done.stdout, done.stderr, reply)))
    return ToolResult(done.id, output or done.status, is_error=done.status != "completed")


def _sent(part: Part, kind: str) -> list[Block]:
    if part.image_url:
        return [_image(part.image_url)]
    if part.text.startswith("<user_shell_command>"):
        command = (markup.inside(part.text, "command") or "").strip()
        output = (markup.inside(part.text, "result") or "").removeprefix("\n")
        return [ToolCall(USER_SHELL, "shell", {"command": command}), _outcome(USER_SHELL, output)]
    if not kind.startswith(("user.", "unknown")) or _INJECTED_PART.match(part.text):
        return []
    said = _INJECTED.removed(part.text) if kind == "unknown" else part.text
    if _EDITOR_CONTEXT_END in said:
        said = said.partition(_EDITOR_CONTEXT_END)[2].strip()
    return [Text(said)] if said.strip() else []


def _outcome(id: str, output: str) -> ToolResult:
    if output.startswith('{"output":'):
        with suppress(ValueError):
            shell = _shell_outputs.decode(output)
            return command_result(id, shell.metadata.exit_code, shell.output)
    header = _HEADER.match(output)
    if not header:
        return ToolResult(id, output, is_error=bool(_FAILURE.match(output)))
    body = output[header.end() :]
    if header["code"]:
        return command_result(id, int(header["code"]), body)
    if header["running"]:
        return ToolResult(id, header["running"] + body)
    failed = header["failed"] or body.startswith("aborted") or _FAILED_IN_SCRIPT.search(body)
    return ToolResult(id, body.lstrip("\n"), is_error=bool(failed))


def _decoded(arguments: Any) -> Any:
    """A model may write arguments that are not JSON."""
    try:
        return (
            lines.decode(_arguments, arguments.encode())
            if isinstance(arguments, str)
            else arguments
        )
    except ValueError:
        return arguments


def _patch(path: str, change: _Change) -> str:
    moved = f"*** Move to: {change.move_path}\n" if change.move_path else ""
    added = change.content.removesuffix("\n").replace("\n", "\n+")
    body = f"+{added}\n" if change.type == "add" else change.unified_diff
    return f"*** {change.type.capitalize()} File: {path}\n{moved}{body}".removesuffix("\n") + "\n"


def _image(url: str) -> Image:
    kind, found, data = url.partition(";base64,")
    return Image(kind.removeprefix("data:"), lines.decoded_size(data)) if found else Image()
