"""What of an entry is kept, and what of it is searched. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from recalld.core.store.text_index import SAID_CONTENT, Content, Piece
from recalld.core.text import fence, traits
from recalld.features.sessions import activity
from recalld.features.sessions.events import EntryContent
from recalld.features.sessions.filters import Policy
from recalld_protocol import aliases
from recalld_protocol.entries import (
    Block,
    Entry,
    Image,
    Role,
    Summary,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

_OWN_TOOL = re.compile(rf"recalld|^(?:mcp__)?recall_|{aliases.OLD_TOOL_NAMES}")
# What `recall lease run` prints is another program's.
_OWN_COMMAND = re.compile(r"\s*(?:\S*/)?recall (?!lease run)")
_NEXT_COMMAND = re.compile(r"&&|[;\n]")
_SILENT_COMMAND = re.compile(r"\s*(?:cd |$)")
_CONTENT = {
    Text: Content.TEXT,
    Thinking: Content.THINKING,
    Summary: Content.SUMMARY,
    ToolCall: Content.TOOL_CALL,
    ToolResult: Content.TOOL_RESULT,
}


def recorded(sent: Entry, redacted: Entry) -> EntryContent:
    said = "".join(map(text_of, sent.blocks))
    return EntryContent(
        at=sent.at,
        role=sent.role,
        author=redacted.author,
        blocks=[_without_recall(block) for block in redacted.blocks],
        chars=len(said),
        extra_bytes=len(said.encode()) - len(said),
    )


def with_tool_names(content: EntryContent, calls: Mapping[str, ToolCall]) -> EntryContent:
    """Name each result after its call, and empty those that only quote recalld."""

    def named(result: ToolResult) -> ToolResult:
        call = calls.get(result.call_id)
        name = result.name or (call.name if call else None)
        own = _is_own(call) if call else _OWN_TOOL.search(name or "")
        return replace(result, name=name, text="" if own else result.text)

    if not any(isinstance(block, ToolResult) for block in content.blocks):
        return content
    blocks = [named(block) if isinstance(block, ToolResult) else block for block in content.blocks]
    return replace(content, blocks=blocks)


def text_of(block: Block) -> str:
    if isinstance(block, Image):
        return ""
    if isinstance(block, ToolCall):
        return " ".join((block.name, *_values(block.arguments)))
    return block.text


def pieces(blocks: Sequence[Block]) -> Iterator[Piece]:
    for number, block in enumerate(blocks):
        if isinstance(block, Image) or (isinstance(block, ToolCall) and _is_own(block)):
            continue
        tool = block.name if isinstance(block, ToolCall | ToolResult) else None
        kind = _CONTENT[type(block)]
        runs = isinstance(block, ToolCall) and activity.is_command(block)
        known = traits.SAID if kind in SAID_CONTENT else traits.COMMAND * runs
        yield Piece(number, text_of(block), kind, tool, traits=known)


def admitted(blocks: Sequence[Block], role: Role, policy: Policy) -> list[Block]:
    """What is left under the policy. A result that it filters still says whether it failed."""
    kept: list[Block] = []
    for block in blocks:
        tool = block.name if isinstance(block, ToolCall | ToolResult) else None
        if isinstance(block, Image) or policy.admits(role, _CONTENT[type(block)].kind, tool):
            kept.append(block)
        elif isinstance(block, ToolResult):
            kept.append(replace(block, text=""))
    return kept


def prose(blocks: Sequence[Block]) -> tuple[int, int]:
    """The length and traits of what was said, leaving out thoughts and tools."""
    said = " ".join(block.text for block in blocks if isinstance(block, Text | Summary)).strip()
    return len(said), traits.of(said)


def _is_own(call: ToolCall) -> bool:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    command = arguments.get("command") or arguments.get("cmd")
    parts = _NEXT_COMMAND.split(command) if isinstance(command, str) else ()
    own = [bool(_OWN_COMMAND.match(part)) for part in parts if not _SILENT_COMMAND.match(part)]
    return bool(_OWN_TOOL.search(call.name) or (own and all(own)))


def _without_recall(block: Block) -> Block:
    if isinstance(block, Image):
        return block
    if isinstance(block, ToolCall):
        return replace(block, arguments=None) if _OWN_TOOL.search(block.name) else block
    text = fence.strip(block.text)
    return block if text is block.text else replace(block, text=text)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value)
