"""The mentions in one episode. Pure."""

from collections.abc import Iterator, Sequence

from recalld.core.privacy.audience import PLACEHOLDER
from recalld.core.store.erasure import shows_erasure
from recalld.features.episodes.cutting import Step
from recalld.features.lessons import commands, preferences
from recalld.features.lessons.mentions import Mention
from recalld.features.sessions import activity
from recalld_protocol.entries import Text, ToolCall, ToolResult

# Raise it with any change to what is found, so that everything is read again.
REVISION = 3


def mentions(steps: Sequence[Step], *, opening: bool) -> Iterator[tuple[int, Mention]]:
    """Each with its entry's number. What is partly withheld or erased would mislead."""
    for entry, mention in (*_said(steps, opening=opening), *_ran(steps)):
        if PLACEHOLDER not in mention.quote and not shows_erasure(mention.quote):
            yield entry, mention


def _said(steps: Sequence[Step], *, opening: bool) -> Iterator[tuple[int, Mention]]:
    refusing = False
    for step in steps:
        results = (block for block in step.blocks if isinstance(block, ToolResult))
        refusing = step.role != "assistant" and (
            refusing or any(map(activity.is_declined, results))
        )
        texts = [b.text for b in step.blocks if isinstance(b, Text) and step.role == "user"]
        if texts:
            found = preferences.within("\n".join(texts), opening=opening, refusing=refusing)
            yield from ((step.entry, each) for each in found)
            opening = refusing = False


def _ran(steps: Sequence[Step]) -> Iterator[tuple[int, Mention]]:
    blocks = [block for step in steps for block in step.blocks]
    callers = {b.id: step.entry for step in steps for b in step.blocks if isinstance(b, ToolCall)}
    done = list(activity.activities(blocks))
    return ((callers[call], mention) for call, mention in commands.within(done))
