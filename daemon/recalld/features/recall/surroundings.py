"""Which passages belong together: as a message, an exchange or a session. Pure.

An *exchange* is a message of the user's with all that follows it. What is in no session is its own
message, exchange and session, and so ranks on the same scale.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recalld.core.store.text_index import Content
from recalld.core.text import traits
from recalld.features.corpus.columns import Flags, Ids, Passages

Values = NDArray[Any]


class Runs:
    """Groups of consecutive rows. Each method gives a value for each row, along the last axis."""

    def __init__(self, opens: Flags) -> None:
        self.opens = opens
        self.numbers: Ids = opens.cumsum() - 1
        self._starts = np.flatnonzero(opens)

    def best(self, values: Values) -> Values:
        per_run: Values = np.maximum.reduceat(values, self._starts, axis=-1)
        return per_run.take(self.numbers, axis=-1)

    def total(self, values: Values) -> Values:
        per_run: Values = np.add.reduceat(values, self._starts, axis=-1)
        return per_run.take(self.numbers, axis=-1)

    def first(self, values: Values) -> Values:
        return values.take(self._starts[self.numbers], axis=-1)

    def best_within(self, values: Values, before: int, after: int) -> Values:
        """The highest value of a row and its neighbours in the group."""
        best = values.copy()
        for step in range(1, max(before, after) + 1):
            together = self.numbers[step:] == self.numbers[:-step]
            if step <= before:
                np.maximum(best[..., step:], values[..., :-step] * together, out=best[..., step:])
            if step <= after:
                np.maximum(best[..., :-step], values[..., step:] * together, out=best[..., :-step])
        return best


class Surroundings:
    """Of passages in their sessions' order. Those that are `alone` have unknown neighbours."""

    def __init__(self, passages: Passages, alone: Flags) -> None:
        opens_message = _changes(passages.owner_keys) | _changes(passages.session)
        opens_session = _changes(passages.session) | (alone & opens_message)
        self.messages = Runs(opens_message)
        self.sessions = Runs(opens_session)
        self.with_agent: Flags = self.sessions.best(passages.by_assistant > 0)
        self.requests: Flags = self.messages.best(is_request(passages))
        self.exchanges = Runs(opens_session | (opens_message & self.requests))
        answers = (passages.by_assistant > 0) & (passages.traits & traits.SAID > 0) & ~alone
        last = self.exchanges.best(passages.position * answers)
        self.final: Flags = answers & (passages.position == last)

    def previous(self, groups: Runs, values: Values) -> Values:
        """The best value in the message or exchange before, or zero."""
        before = groups.first(np.arange(values.size)) - 1
        found: Values = groups.best(values)[before] * ~groups.first(self.sessions.opens)
        return found


def is_request(passages: Passages) -> Flags:
    found: Flags = (passages.by_user > 0) & (passages.content == Content.TEXT)
    return found


def _changes(values: Ids) -> Flags:
    return np.concatenate([[True], values[1:] != values[:-1]])
