"""The request that an entry follows, which tells a reader what the entry is about."""

from functools import cache

import numpy as np

from recalld.core.privacy.audience import UNMARKED
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Passages
from recalld.features.corpus.sources import ENTRIES
from recalld.features.episodes import excerpts, prompts, topics
from recalld.features.recall import surroundings
from recalld.features.recall.reach import Reach
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions

_REQUEST_CHARS = 56
_TOPICS_MIN = 3
_LOOKED_BACK = 4


class Requests:
    """On one snapshot, and only those that the search may see."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._of_session = cache(self._openings)
        self._line = cache(self._read)

    def before(self, session: int, position: int) -> tuple[int, str] | None:
        """The position and the start of the latest that says more than "yes, do it"."""
        found = self._of_session(session)
        last = int(found.position.searchsorted(position, "right"))
        for at in reversed(range(max(0, last - _LOOKED_BACK), last)):
            if line := self._line(int(found.id[at])):
                return int(found.position[at]), line
        return None

    def _openings(self, session: int) -> Passages:
        """The first passage of each. A talk among people has none."""
        said = self._reach.said_in(np.array([session]))
        asked = columns.taken(said, surroundings.is_request(said) & said.by_assistant.any())
        return columns.taken(asked, columns.firsts(asked.owner))

    def _read(self, passage: int) -> str:
        seen, rewound = self._reach.passages(ENTRIES, np.array([passage]))
        if not seen.id.size or rewound.any():
            return ""
        block = sessions.blocks(self._reach.db, int(seen.owner[0]))[seen.piece[0]]
        typed = prompts.typed(UNMARKED.masked(content.text_of(block)))
        line = excerpts.request_line(typed, _REQUEST_CHARS)
        return line if len(topics.of(line)) >= _TOPICS_MIN else ""
