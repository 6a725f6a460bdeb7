"""The block of rules and pins. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from recalld.core.text import fence
from recalld.features.recall.budget import Room
from recalld.features.recall.events import Given, State
from recalld_protocol.memory import Memory

_LEFT_OUT = "{} more did not fit. Read them with recall_search, or run `recall rules`."
_HEADINGS = {
    "rule": "The user's standing rules:",
    "pin": "Pinned by the user:",
    "withdrawn": "These no longer hold:",
}


@dataclass
class Standing:
    """Collects whole rules and pins for as long as there is room."""

    room: Room
    opening: list[str]
    items: list[Given] = field(default_factory=list)
    _lines: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        frame = fence.standing([*self.opening, *_HEADINGS.values(), _LEFT_OUT.format(10**6)])
        if not self.room.take(frame):
            self.room.left = 0

    def add(self, memories: Iterable[Memory], *, withdrawn: bool = False) -> None:
        for memory in memories:
            line = fence.bullet(memory.content)
            if fits := self.room.take(line):
                self._lines.setdefault("withdrawn" if withdrawn else memory.kind, []).append(line)
            state: State = "withdrawn" if withdrawn else "given" if fits else "omitted"
            self.items.append(Given(id=memory.id, revision=memory.revision, state=state))

    def text(self) -> str:
        lines = list(self.opening)
        for kind, heading in _HEADINGS.items():
            lines += [heading, *self._lines[kind]] if kind in self._lines else []
        if omitted := sum(item.state == "omitted" for item in self.items):
            lines.append(_LEFT_OUT.format(omitted))
        return fence.standing(lines)
