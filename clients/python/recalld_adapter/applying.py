"""From a plan's items to the host's own messages. Pure."""

from collections import deque
from collections.abc import Mapping, Sequence

from recalld_adapter import formats
from recalld_adapter.formats import Json, Unit
from recalld_protocol.context import PlanItem


def applied(
    items: Sequence[PlanItem], units: Sequence[Unit], places: Mapping[str, int]
) -> list[Json]:
    """`places` gives each entry's unit. Instructions are always sent, and in their own order."""
    first = min(places.values(), default=len(units))
    instructions = deque(index for index, unit in enumerate(units) if not unit.role)
    messages: list[Json] = []

    def instruct(before: int) -> None:
        while instructions and instructions[0] < before:
            messages.extend(units[instructions.popleft()].messages)

    instruct(first)
    for item in items:
        if item.entry is None:
            messages.append(formats.inserted(item.text or ""))
            continue
        instruct(places[item.entry])
        unit = units[places[item.entry]]
        messages += unit.messages if item.text is None else formats.with_text(unit, item.text)
    instruct(len(units))
    return messages
