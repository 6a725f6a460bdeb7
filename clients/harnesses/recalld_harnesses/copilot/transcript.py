"""Copilot CLI's `events.jsonl`. Its subagents write into it too, and are sessions within the file.

A rewind takes lines out, so the file is then read anew.
"""

import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.copilot import RUNS_ON, commands
from recalld_harnesses.shared import lines, markup, stores
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.shell import command_result
from recalld_harnesses.shared.transcript import UUID, Batch, Cursor, Header, Link, Message, moment
from recalld_protocol.common import Name
from recalld_protocol.entries import (
    Block,
    Entry,
    Role,
    Summary,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

_FILE_NAME = "events.jsonl"
# Events of these families that are not read are bookkeeping.
_FAMILIES = frozenset(
    {
        "abort",
        "assistant",
        "external_tool",
        "hook",
        "human_response",
        "mcp",
        "model",
        "permission",
        "session",
        "skill",
        "subagent",
        "system",
        "tool",
        "tool_search",
    }
)
_READ = frozenset(
    {
        "session.start",
        "session.resume",
        "session.info",
        "session.context_changed",
        "session.compaction_complete",
        "session.task_complete",
        "system.notification",
        "user.message",
        "assistant.message",
        "tool.user_requested",
        "tool.execution_complete",
    }
)
_FROM_HOOKS = re.compile(
    r'\n*Tool "[^"\n]+" succeeded\. Additional guidance from postToolUse hooks:'
)
_FEEDBACK = re.compile(r"(The user rejected this tool call\.?)\s*User feedback: (.+)", re.DOTALL)
_ANSWER = re.compile(r"User (?:responded|selected):\s*(.+)", re.DOTALL)
_FORKED = re.compile(rf"Forked from .*?\(({UUID})\) as .*\(({UUID})\)\.", re.DOTALL)
_NAME = re.compile(r"^name: ([^|>\n].*)", re.MULTILINE)
_OPEN_CALLS_MAX = 64


class _Line(Struct, rename="camel"):
    type: str
    id: Name | None = None
    timestamp: datetime | None = None
    agent_id: Name | None = None
    data: Raw = Raw(b"{}")


class _Place(Struct):
    cwd: str | None = None
    branch: str | None = None


class _Request(Struct, rename="camel"):
    tool_call_id: str
    name: str
    arguments: Any = None


class _Outcome(Struct):
    content: str = ""
    message: str = ""


class _Exit(Struct, rename="camel"):
    exit_code: int | None = None
    shell_id: str | None = None


class _Data(_Place, rename="camel"):
    session_id: Name | None = None
    context: _Place | None = None
    content: str | None = None
    source: str | None = None
    message: str | None = None
    is_autopilot_continuation: bool | None = None
    reasoning_text: str | None = None
    tool_requests: list[_Request] | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: Any = None
    parent_tool_call_id: str | None = None
    success: bool | None = None
    result: _Outcome | None = None
    error: _Outcome | str | None = None
    shell_execution: _Exit | None = None
    kind: _Exit | None = None
    summary: str | None = None
    summary_content: str | None = None


_lines = msgspec.json.Decoder(_Line)
_data = msgspec.json.Decoder(_Data)


class _Events(Parser):
    markers = (b'"session.start"',)

    def __init__(self, path: str, state: dict[str, Any]) -> None:
        super().__init__(path, state)
        self._file, self._agent = stores.split(path)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        """VS Code keeps an abridged copy of its chats in this format."""
        data = record.get("data")
        is_start = record.get("type") == "session.start"
        return is_start and isinstance(data, dict) and "vscodeVersion" not in data

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        if self._agent and self._agent.encode() not in data and b'"cwd"' not in data:
            return []
        line = lines.decode(_lines, data)
        if line.type not in _READ:
            if line.type.partition(".")[0] not in _FAMILIES:
                raise UnknownLine
            if self._agent and line.agent_id == self._agent:
                self.state["ended"] = line.type in ("subagent.completed", "subagent.failed")
            return []
        event = lines.decode(_data, bytes(line.data))
        if line.type == "session.start":
            self._open(event)
        elif line.type == "session.info":
            self._note_fork(event)
        self.cwd = (event.context or event).cwd or self.cwd
        # Earlier versions marked a subagent's lines only by the call that started it.
        if line.agent_id != self._agent or (event.parent_tool_call_id and not line.agent_id):
            return []
        return self._messages(line, event)

    def _open(self, event: _Data) -> None:
        file, place = Path(self._file), event.context or _Place()
        self.header.session, self.header.cwd = self._agent or event.session_id, place.cwd
        about: dict[str, Any] = {"branch": place.branch}
        if self._agent:
            about |= {"parent": event.session_id, "subagent": True}
        elif file.name == _FILE_NAME:
            about["name"] = _name(file.with_name("workspace.yaml"))
        self.header.about |= {field: value for field, value in about.items() if value}

    def _note_fork(self, event: _Data) -> None:
        """A fork of a fork has copied the earlier notice too."""
        found = _FORKED.fullmatch(event.message or "")
        if found and found[2] == self.header.session:
            self.header.about["parent"] = found[1]

    def _messages(self, line: _Line, event: _Data) -> list[Message | Link]:
        role, blocks, words = self._content(line.type, event)
        if not blocks:
            return []
        if not line.id:
            raise ValueError("it has no id")
        at = moment(line.timestamp)
        # The branch starts over here, so that it ends where a file that was rewound does.
        anew = [] if "last" in self.state else [Link(line.id, line.id)]
        found: list[Message | Link] = [Message(self._entry(line.id, at, role, blocks)), *anew]
        if words:
            own = self._entry(f"{line.id}:user", at, "user", [Text(words)])
            found.append(Message(own, follows=(line.id, at)))
        return found

    def _entry(self, id: str, at: datetime, role: Role, blocks: list[Block]) -> Entry:
        """`parentId` runs through the subagents' lines, and at times starts over."""
        parent, self.state["last"] = self.state.get("last"), id
        return Entry(id=id, parent=parent, at=at, role=role, blocks=blocks)

    def _content(self, kind: str, event: _Data) -> tuple[Role, list[Block], str]:
        """The role, the blocks, and any words of the user's that came with them."""
        match kind:
            case "user.message":
                is_typed = event.source in (None, "user") and not event.is_autopilot_continuation
                is_task = self._agent and (event.source or "").startswith("agent-")
                text = markup.WRAPPERS.removed(event.content or "") if is_typed or is_task else ""
                return "user", [Text(text)] if text.strip() else [], ""
            case "assistant.message":
                return "assistant", self._answered(event), ""
            case "tool.user_requested":
                self._note("shells", event.tool_call_id, "")
                return "user", [ToolCall(event.tool_call_id, event.tool_name, event.arguments)], ""
            case "tool.execution_complete":
                result, words = self._result(event)
                return "tool", [result], words
            case "system.notification":
                return "tool", self._background_outcome(event.kind or _Exit()), ""
            case "session.compaction_complete" if event.summary_content:
                return "assistant", [Summary(event.summary_content, compaction=True)], ""
            case "session.task_complete" if event.summary:
                return "assistant", [Text(event.summary)], ""
        return "assistant", [], ""

    def _answered(self, event: _Data) -> list[Block]:
        blocks: list[Block] = [Thinking(event.reasoning_text)] if event.reasoning_text else []
        blocks += [Text(event.content)] if event.content and event.content.strip() else []
        for call in event.tool_requests or ():
            blocks.append(ToolCall(call.tool_call_id, call.name, call.arguments))
            if call.name == "ask_user":
                self._note("questions", call.tool_call_id, "")
            elif call.name.endswith(("bash", "powershell")):
                polled = call.arguments.get("shellId") if isinstance(call.arguments, dict) else ""
                self._note("shells", call.tool_call_id, str(polled or ""))
        return blocks

    def _result(self, event: _Data) -> tuple[ToolResult, str]:
        call, polled = event.tool_call_id, self._take("shells", event.tool_call_id)
        was_asked = self._take("questions", call) is not None
        if not event.success:
            error = event.error.message if isinstance(event.error, _Outcome) else event.error or ""
            refusal = _FEEDBACK.fullmatch(error)
            text, words = refusal.groups() if refusal else (error, "")
            return ToolResult(call, text, is_error=True), words
        text = _FROM_HOOKS.split(event.result.content if event.result else "", maxsplit=1)[0]
        if polled is not None:
            return self._command_result(call, text, event.shell_execution, polled), ""
        answer = _ANSWER.fullmatch(text) if was_asked else None
        return ToolResult(call, text), answer[1] if answer else ""

    def _command_result(self, call: str, text: str, exit: _Exit | None, polled: str) -> ToolResult:
        output, shell = commands.running(text)
        if shell:
            if shell not in self.state.get("running", {}):
                self._note("running", shell, call)
            return ToolResult(call, f"{RUNS_ON} {shell}\n{output}".rstrip())
        self._take("running", polled)
        output, code = commands.ended(text)
        code = exit.exit_code if code is None and exit else code
        return ToolResult(call, text) if code is None else command_result(call, code, output)

    def _background_outcome(self, notice: _Exit) -> list[Block]:
        """Only this tells how a command ended that the model did not wait for."""
        if notice.exit_code is None or not (call := self._take("running", notice.shell_id or "")):
            return []
        return [command_result(call, notice.exit_code, "")]

    def _note(self, table: str, key: str, value: str) -> None:
        noted = [*self.state.get(table, {}).items(), (key, value)]
        self.state[table] = dict(noted[-_OPEN_CALLS_MAX:])

    def _take(self, table: str, key: str) -> str | None:
        value: str | None = self.state.get(table, {}).pop(key, None)
        return value


def _name(workspace: Path) -> str | None:
    with suppress(OSError, ValueError):
        found = _NAME.search(workspace.read_text(encoding="utf-8")) if workspace.is_file() else None
        return found[1].strip().strip("'\"") if found else None
    return None


class _Transcripts(AppendedJsonl):
    def read(
        self, path: str, cursor: Cursor | None, budget: Callable[[], int]
    ) -> Generator[Batch, None, None]:
        if cursor and cursor.state.get("ended"):
            yield Batch(Header(cursor.session), cursor=cursor)
        else:
            yield from super().read(path, cursor, budget)

    def subagents(self, path: str) -> list[str]:
        if os.path.basename(path) != _FILE_NAME:
            return []
        found = []
        with suppress(OSError), open(path, "rb") as file:
            for line in lines.read(file):
                if line.data and b'"subagent.started"' in line.data:
                    with suppress(ValueError, RecursionError):
                        found.append(lines.decode(_lines, line.data).agent_id)
        return [stores.path_of(path, agent) for agent in dict.fromkeys(found) if agent]


TRANSCRIPTS = _Transcripts(_Events)
