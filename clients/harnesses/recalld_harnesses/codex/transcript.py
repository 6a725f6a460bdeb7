"""Codex's rollouts: one line for each item that the model saw, and events that mostly repeat them.

In code mode the model calls its tools from scripts. There the events are the record: each
command, patch and MCP call becomes an ordinary call and result, and its script is left out.

A rollout is a list. A rewind starts a new file for the same session, which names the turn at
which it leaves the old one, so a link marks the start of each turn.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Raw

from recalld_harnesses.codex import content
from recalld_harnesses.codex import rollout as kinds
from recalld_harnesses.shared import lines
from recalld_harnesses.shared.jsonl import (
    OPENING_LINES_MAX,
    AppendedJsonl,
    Parser,
    UnknownLine,
    lines_from,
)
from recalld_harnesses.shared.transcript import (
    UUID,
    Link,
    Message,
    moment,
)
from recalld_protocol.entries import Block, Entry, Role, Text, Thinking, ToolResult

_CALLS_MAX = 64
_TURNS_MAX = 64
_BARE_HEADER = {"id", "timestamp", "instructions", "git", "cwd", "model", "model_provider"}
_ENVELOPED = {"session_meta", "response_item", "event_msg", "compacted", *kinds.BOOKKEEPING}
_REWOUND_FILE = re.compile(rf"_({UUID})\.jsonl(?:\.zst)?\Z")
_REPORTED_IN_EVENTS = re.compile(r"\btools(?:\[|\.(?:exec_command|write_stdin|apply_patch|mcp__))")

Said = tuple[Role, list[Block]]


class _Rollout(Parser):
    """`state` has the `last` entry or link, and how the `calls` without an outcome stand."""

    markers = (b'"id"',)

    def __init__(self, path: str, state: dict[str, Any]) -> None:
        super().__init__(path, state)
        self._calls: dict[str, str] = state.setdefault("calls", {})
        if "session" in state:
            self.header.about["name"] = _session_name(path, state["session"])

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        if "type" not in record and record.keys() <= _BARE_HEADER:
            return all(isinstance(record.get(name), str) for name in ("id", "timestamp"))
        return record.get("type") == "session_meta" and isinstance(record.get("payload"), dict)

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        if "began" in self.state or "session" not in self.state:
            bare = lines.decode(kinds.BARE_LINES, data)
            if bare.record_type:
                return []
            if bare.id and not bare.type and "session" not in self.state:
                self._open_bare(lines.decode(kinds.METAS, data))
                return []
        line = self._line(data)
        if line.type == "turn_context":
            self.cwd = lines.decode(kinds.TURNS, bytes(line.payload)).cwd
        if line.type in kinds.BOOKKEEPING:
            return []
        if line.type == "session_meta":
            # An early fork goes on with a copy of its parent, first line included.
            if "session" not in self.state:
                self._open(lines.decode(kinds.METAS, bytes(line.payload)))
            return []
        if "session" not in self.state:
            raise ValueError("it comes before the line that names the session")
        if line.ordinal is not None and line.ordinal < self.state.get("own_from", 0):
            return []
        if line.type == "event_msg":
            return self._event(line, lines.decode(kinds.EVENTS, bytes(line.payload)))
        if line.type == "response_item":
            return self._response_item(line, lines.decode(kinds.ITEMS, bytes(line.payload)))
        if line.type == "compacted":
            summary = content.summary(lines.decode(kinds.COMPACTIONS, bytes(line.payload)).message)
            return [self._entry(line, None, "assistant", [summary])]
        raise UnknownLine

    def _line(self, data: bytes) -> kinds.RolloutLine:
        if "began" not in self.state or lines.decode(kinds.BARE_LINES, data).type in _ENVELOPED:
            return lines.decode(kinds.LINES, data)
        # A bare item has no time, so they count up from the session's start.
        step = timedelta(milliseconds=self.state.get("count", 0))
        at = datetime.fromisoformat(self.state["began"]) + step
        return kinds.RolloutLine("response_item", Raw(data), at)

    def _open_bare(self, meta: kinds.Meta) -> None:
        self.state["began"] = moment(meta.timestamp).isoformat()
        # Only what Codex told the model at the start names the folder.
        with open(self.path, "rb") as file:
            for line in islice(lines_from(file, 0), OPENING_LINES_MAX):
                with suppress(ValueError, RecursionError):
                    meta.cwd = meta.cwd or content.folder(
                        lines.decode(kinds.ITEMS, line.data or b"")
                    )
        self._open(meta)

    def _open(self, meta: kinds.Meta) -> None:
        rewound = _REWOUND_FILE.search(self.path)
        base = meta.history_base
        self.state |= {
            "session": meta.id,
            "rollout": rewound[1] if rewound else meta.id,
            "subagent": isinstance(meta.source, dict) and "subagent" in meta.source,
            "purpose": meta.purpose(),
            # A subagent may start with a copy of what its parent knew.
            "own_from": meta.subagent_history_start_ordinal or 0,
            "last": _turn(base.thread_id, base.end_ordinal_exclusive) if base else None,
        }
        self.header.session, self.header.cwd = meta.id, meta.cwd
        self.header.remote = meta.git.repository_url if meta.git else None
        self.header.about |= {
            "parent": meta.parent(),
            "subagent": self.state["subagent"],
            "branch": meta.git and meta.git.branch,
            "name": _session_name(self.path, meta.id),
        }

    def _event(
        self, line: kinds.RolloutLine, event: kinds.RolloutEvent
    ) -> Sequence[Message | Link]:
        if event.type == "item_completed":
            return self._completed(line, event.item)
        if event.type == "task_started" and line.ordinal is not None:
            return [self._link(_turn(self.state["rollout"], line.ordinal))]
        if event.type == "thread_rolled_back":
            return self._roll_back(event.num_turns)
        if event.type == "thread_name_updated" and event.thread_name:
            named = _session_name(self.path, self.state["session"])
            self.header.about["name"] = named or event.thread_name
        if event.type not in kinds.EVENTS_WITHOUT_NEWS:
            raise UnknownLine
        return []

    def _completed(self, line: kinds.RolloutLine, item: Raw) -> Sequence[Message]:
        kind = lines.decode(kinds.TYPES, bytes(item)).type
        if kind in kinds.COMPLETED_WITHOUT_NEWS:
            return []
        if kind not in ("CommandExecution", "FileChange", "McpToolCall"):
            raise UnknownLine
        done = lines.decode(kinds.COMPLETED, bytes(item))
        result = content.completed_result(done)
        if done.id.startswith("exec-"):
            return [
                self._entry(line, done.id, "assistant", [content.completed_call(done)]),
                self._entry(line, None, "tool", [result]),
            ]
        if self._calls.pop(done.id, None) == "running":
            return [self._entry(line, None, "tool", [result])]
        # The output that follows may not show that the call failed.
        if done.status == "declined":
            self._await(done.id, "declined")
        elif result.is_error and done.exit_code is None:
            self._await(done.id, "failed")
        return []

    def _response_item(
        self, line: kinds.RolloutLine, item: content.Item
    ) -> Sequence[Message | Link]:
        # The summary comes again in the line `compacted`.
        if item.type in kinds.ITEMS_WITHOUT_NEWS or (
            line.metadata and line.metadata.compaction_output
        ):
            return []
        role, blocks = self._said(line, item)
        if not blocks:
            return []
        starts_turn = role == "user" and line.ordinal is None
        marks = [self._mark_turn()] if starts_turn else []
        if role == "user":
            return [*marks, self._prompt(line, item.id, content.typed(blocks))]
        entry = self._entry(line, item.id, role, blocks)
        return [entry, *self._answers(item, entry.entry)]

    def _prompt(
        self, line: kinds.RolloutLine, id: str | None, blocks: list[Block]
    ) -> Message | Link:
        """Codex writes the prompts of its own sessions. A guardian's repeats its parent's talk."""
        purpose = self.state.get("purpose")
        if blocks and purpose != "guardian":
            return self._entry(line, id, "tool" if purpose else "user", blocks)
        # It keeps its number, since the ids of stored entries count it.
        return self._link(id or self._numbered_id())

    def _answers(self, item: content.Item, entry: Entry) -> list[Message]:
        block, call = entry.blocks[0], item.call_id or ""
        if item.name == "request_user_input":
            self.state["asked"] = call
        if not isinstance(block, ToolResult) or call != self.state.get("asked"):
            return []
        if not (words := content.answers(block.text)):
            return []
        link = self._link(f"{entry.id}:user")
        said = Entry(id=link.id, parent=link.parent, at=entry.at, role="user", blocks=[Text(words)])
        return [Message(said, follows=(entry.id, entry.at))]

    def _said(self, line: kinds.RolloutLine, item: content.Item) -> Said:
        if item.type == "message" and item.role != "assistant":
            if item.role not in ("user", "developer", "system"):
                raise UnknownLine
            return "user", content.sent(item) if item.role == "user" else []
        if item.type in ("message", "agent_message"):
            # What another agent tells a subagent is its task.
            is_task = item.type == "agent_message" and self.state["subagent"]
            text = content.text(item.content)
            return "user" if is_task else "assistant", [Text(text)] if text else []
        if item.type == "reasoning":
            text = content.text(item.content) or content.text(item.summary)
            return "assistant", [Thinking(text)] if text else []
        id = item.call_id or item.id or ""
        if item.type in ("function_call_output", "custom_tool_call_output"):
            return "tool", self._result(item, id)
        if item.type not in kinds.CALLS:
            raise UnknownLine
        # Only files with ordinals have events for the calls inside scripts.
        if line.ordinal is not None and _is_script(item):
            self._await(id, "script")
            return "assistant", []
        return "assistant", [content.call(item, id)]

    def _result(self, item: content.Item, id: str) -> list[Block]:
        standing = self._calls.pop(id, None)
        if standing == "script":
            return content.script_error(item, id)
        result, *images = content.result(item, id, standing)
        if isinstance(result, ToolResult) and result.text.startswith("Process running"):
            self._await(id, "running")
        return [result, *images]

    def _await(self, call: str, standing: str) -> None:
        self._calls[call] = standing
        if len(self._calls) > _CALLS_MAX:
            del self._calls[next(iter(self._calls))]

    def _mark_turn(self) -> Link:
        """Files without ordinals rewind in place, by a number of turns."""
        number = self._count()
        self.state["turns"] = [*self.state.get("turns", ())[1 - _TURNS_MAX :], number]
        return self._link(_turn(self.state["rollout"], number))

    def _roll_back(self, count: int) -> Sequence[Link]:
        turns = self.state.get("turns", [])
        if not (undone := turns[-count:] if count > 0 else []):
            return []
        self.state["turns"] = turns[: -len(undone)]
        self.state["last"] = _turn(self.state["rollout"], undone[0])
        return [self._link(_turn(self.state["rollout"], self._count()))]

    def _link(self, id: str) -> Link:
        parent, self.state["last"] = self.state["last"], id
        return Link(id, parent)

    def _entry(
        self, line: kinds.RolloutLine, id: str | None, role: Role, blocks: list[Block]
    ) -> Message:
        at = moment(line.timestamp)
        link = self._link(id or self._numbered_id())
        return Message(Entry(id=link.id, parent=link.parent, at=at, role=role, blocks=blocks))

    def _numbered_id(self) -> str:
        return f"{self.state['rollout']}-{self._count()}"

    def _count(self) -> int:
        number: int = self.state.get("count", 0) + 1
        self.state["count"] = number
        return number


def _session_name(rollout: str, session: str) -> str | None:
    """Codex keeps names out of its rollouts, in a list beside their folder. The last one counts."""
    folders = (each for each in Path(rollout).parents if each.name in kinds.FOLDERS)
    index = next((folder.with_name("session_index.jsonl") for folder in folders), None)
    if not (index and os.path.isfile(index)):
        return None
    name, wanted = None, session.encode()
    with suppress(OSError), index.open("rb") as file:
        for data in (line.data for line in lines.read(file) if line.data and wanted in line.data):
            with suppress(ValueError, RecursionError):
                named = lines.decode(kinds.NAMES, data)
                name = named.thread_name if named.id == session else name
    return name


def _is_script(item: content.Item) -> bool:
    if item.namespace not in (None, "functions"):
        return False
    return item.name == "wait" or (
        item.name == "exec" and bool(_REPORTED_IN_EVENTS.search(item.input or ""))
    )


def _turn(rollout: str, number: int) -> str:
    return f"{rollout}:{number}"


TRANSCRIPTS = AppendedJsonl(_Rollout, edition=1)
