"""The form in which an entry is sent, and what it costs. Pure but for the counter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.features.context import artifacts
from recalld.features.sessions import content
from recalld_protocol.context import Category, ManifestLine, PlanItem, Reason
from recalld_protocol.entries import Block, Image, Summary, Text, Thinking, ToolCall, ToolResult

Count = Callable[[str], int]

MESSAGE_TOKENS = 8
_BLOCK_TOKENS = 4
_IMAGE_TOKENS = 1600
# The host's message still has what was not stored: recalled text, or secrets, which are dense.
_TOKENS_PER_UNSTORED_BYTE = 0.5
_TOKENS_PER_SECRET_BYTE = 0.8


@dataclass(frozen=True)
class PlanMessage:
    """`fixed` of its `tokens` are what no plan can replace: calls, thinking and images.

    `body` is the rest, as far as the audience may have it. `exchange` lists its calls (true) and
    results (false) by call id. A `barred` one has something forbidden in its fixed part.
    """

    item: PlanItem
    reason: Reason
    tokens: int
    fixed: int
    body: str
    artifact: str
    exchange: tuple[tuple[str, bool], ...]
    barred: bool

    @cached_property
    def line(self) -> ManifestLine:
        return self.line_in("recent")

    def line_in(self, category: Category) -> ManifestLine:
        mandatory = category == "request" and self.reason == "recent"
        reason = "mandatory" if mandatory else self.reason
        return ManifestLine(
            category=category, reason=reason, tokens=self.tokens, entry=self.item.entry
        )


def note(text: str, reason: Reason) -> PlanMessage:
    """Without it a model whose step is left out would take that step again."""
    tokens = MESSAGE_TOKENS + len(text) // 2
    return PlanMessage(PlanItem(text=text), reason, tokens, tokens, "", "", (), False)


WITHHELD = note("[A step here is withheld for privacy.]", "privacy")
TOO_LARGE = note("[A step here is too large to show.]", "shortened")


def body_of(blocks: Sequence[Block]) -> list[str]:
    return [block.text for block in blocks if isinstance(block, Text | Summary | ToolResult)]


def shaped(
    id: str,
    blocks: Sequence[Block],
    said_bytes: int,
    audience: Audience,
    count: Count,
    inline: int | None,
) -> PlanMessage:
    """A tool result of more than `inline` characters becomes a reference."""
    kept = [_fixed_text(block) for block in blocks if isinstance(block, ToolCall | Thinking)]
    whole = "\n".join(body_of(blocks))
    body = "\n".join(map(audience.masked, body_of(blocks)))
    images = sum(isinstance(block, Image) for block in blocks)
    stored = "".join(map(content.text_of, blocks))
    density = _TOKENS_PER_SECRET_BYTE if "[redacted" in stored else _TOKENS_PER_UNSTORED_BYTE
    unstored = round(max(0, said_bytes - len(stored.encode())) * density)
    fixed = MESSAGE_TOKENS + _BLOCK_TOKENS * len(blocks) + _IMAGE_TOKENS * images
    fixed += sum(map(count, kept)) + unstored * bool(kept)
    message = PlanMessage(
        item=PlanItem(entry=id),
        reason="recent",
        tokens=fixed,
        fixed=fixed,
        body=body,
        artifact=artifacts.name_of(id, whole),
        exchange=tuple(
            (block.id, True) if isinstance(block, ToolCall) else (block.call_id, False)
            for block in blocks
            if isinstance(block, ToolCall | ToolResult)
        ),
        barred=not all(map(audience.admits, kept)),
    )
    if inline and len(body) > inline and any(isinstance(block, ToolResult) for block in blocks):
        return _with_text(message, _reference(message, inline // 2), "artifact", count)
    if body != whole:
        return _with_text(message, body, "privacy", count)
    return replace(message, tokens=fixed + count(body) + unstored * (not kept))


def shortened(message: PlanMessage, tokens: int, count: Count) -> PlanMessage:
    """As much of it as fits in `tokens`, or else the least that it can be."""
    if message.tokens <= tokens or message.tokens == message.fixed:
        return message
    room = tokens - message.fixed
    chars = min(len(message.item.text or message.body), room * 4)
    while True:
        shorter = _with_text(message, _reference(message, max(0, chars)), "shortened", count)
        if shorter.tokens <= tokens or chars <= 0:
            return min(message, shorter, key=lambda each: each.tokens)
        chars = int(chars * min(0.9, room / (shorter.tokens - message.fixed)))


def _reference(message: PlanMessage, chars: int) -> str:
    """Cutting could part a text from its markers, so what is left is marked as a whole."""
    text = artifacts.reference(message.artifact, message.body, chars)
    return markers.marked(text, markers.level_of(message.body))


def _with_text(message: PlanMessage, text: str, reason: Reason, count: Count) -> PlanMessage:
    item = PlanItem(entry=message.item.entry, text=text)
    return replace(message, item=item, reason=reason, tokens=message.fixed + count(text))


def _fixed_text(block: ToolCall | Thinking) -> str:
    if isinstance(block, Thinking):
        return block.text
    return f"{block.id} {block.name} {msgspec.json.encode(block.arguments).decode()}"
