"""The request that an entry follows, which tells a reader what the entry is about."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np

from recalld.core.privacy.audience import UNMARKED
from recalld.features.corpus import columns
from recalld.features.episodes import excerpts, prompts, topics
from recalld.features.recall import surroundings
from recalld.features.recall.reach import Reach
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions

_REQUEST_CHARS = 100
_READ_CHARS = 600
_TOPICS_MIN = 3
_LOOKED_BACK = 4


class Requests:
    """On one snapshot, and only those that the search may see."""

    def __init__(self, reach: Reach, places: Sequence[tuple[int, int]]) -> None:
        """`places` are the sessions and positions that will be asked about."""
        self._db = reach.db
        said = reach.said_in(np.unique(np.array([session for session, _ in places], np.int64)))
        # A talk among people has no requests.
        with_agent = columns.among(said.session, np.unique(said.session[said.by_assistant > 0]))
        asked = columns.taken(said, surroundings.is_request(said) & with_agent)
        self._asked = columns.taken(asked, columns.firsts(asked.places))
        self._rows = {place: self._leading_up_to(*place) for place in places}
        held = reach.held(np.unique(self._asked.id[[*chain(*self._rows.values())]]))
        self._seen = set(held.id[held.rewound == 0].tolist())
        self._line = cache(self._read)

    def before(self, session: int, position: int) -> tuple[int, str] | None:
        """The position and the start of the latest that says more than "yes, do it"."""
        for row in self._rows[session, position]:
            if self._asked.id[row] in self._seen and (line := self._line(row)):
                return int(self._asked.position[row]), line
        return None

    def _leading_up_to(self, session: int, position: int) -> range:
        first, last = self._asked.places.searchsorted(
            [session << 32, (session << 32) + position + 1]
        )
        return range(last - 1, max(first, last - _LOOKED_BACK) - 1, -1)

    def _read(self, row: int) -> str:
        block = sessions.blocks(self._db, int(self._asked.owner[row]))[self._asked.piece[row]]
        typed = prompts.typed(UNMARKED.masked(content.text_of(block)))
        line = excerpts.request_line(typed[:_READ_CHARS], _REQUEST_CHARS)
        return line if len(topics.of(line)) >= _TOPICS_MIN else ""
