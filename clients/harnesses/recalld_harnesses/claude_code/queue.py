"""Prompts that were typed during a turn.

Each is logged when it joins the queue. One that waits for the turn's end leaves by `dequeue`, and
nearly always gets a row. One that the model takes mid-turn leaves by `remove`, and by version gets
no row, or an attachment before or after the model's next response.
"""

from collections.abc import Callable
from typing import Any

_WAITING_MAX = 32
_TAKEN_MAX = 16


class Queue:
    """The state holds no text, only the offsets of the lines that have it.

    `typed` gives the user's words in the line at an offset, which a notification has none of.
    """

    def __init__(self, state: dict[str, Any], typed: Callable[[int], str]) -> None:
        self._waiting: list[int] = state.setdefault("waiting", [])
        self._taken: list[int] = state.setdefault("taken", [])
        self._told: list[int] = state.setdefault("told", [])
        self._dequeued: list[int] = state.setdefault("dequeued", [])
        self._typed = typed

    def note(self, operation: str | None, offset: int, named: bool) -> None:
        """A line that is `named` says which prompt it is about. Any other means the oldest."""
        if operation == "enqueue":
            self._waiting[:] = [*self._waiting[1 - _WAITING_MAX :], offset]
        elif operation == "popAll":
            # The user took them back into the editor.
            self._waiting.clear()
        elif operation == "dequeue" and self._waiting:
            self._dequeued[:] = [self._waiting.pop(0)]
        elif operation == "remove":
            self._remove(self._typed(offset) if named else None)

    def turn_began(self) -> None:
        """Notifications can leave without a line, and must not stand in for a later prompt."""
        self._waiting[:] = filter(self._typed, self._waiting)
        self._told.clear()
        self._dequeued.clear()

    def compacted(self) -> None:
        """A prompt that sets off a compaction may get no row."""
        while self._dequeued:
            self._take(self._dequeued.pop())

    def was_told(self, text: str) -> bool:
        """Whether an attachment repeats a prompt that `drain` has given."""
        for offset in self._told:
            if self._typed(offset) == text.strip():
                self._told.remove(offset)
                return True
        return False

    def delivered(self, text: str) -> None:
        """A row has brought these words, perhaps among those of other prompts."""
        for offsets in (self._taken, self._dequeued, self._waiting):
            for offset in list(offsets):
                typed = self._typed(offset)
                if typed and f"\n{typed}\n" in f"\n{text.strip()}\n":
                    offsets.remove(offset)

    def drain(self) -> list[int]:
        """The prompts that the model has taken, and that no row has brought."""
        taken, self._taken[:] = list(self._taken), []
        self._told[:] = [*self._told, *taken][-_TAKEN_MAX:]
        return taken

    def _remove(self, words: str | None) -> None:
        # The user's prompts go before notifications.
        for offset in sorted(self._waiting, key=lambda each: not self._typed(each)):
            typed = self._typed(offset)
            # A slash command waits for the turn's end.
            if typed == words or (words is None and not typed.startswith("/")):
                self._waiting.remove(offset)
                self._take(offset)
                return

    def _take(self, offset: int) -> None:
        if (typed := self._typed(offset)) and not typed.startswith("/"):
            self._taken[:] = [*self._taken[1 - _TAKEN_MAX :], offset]
