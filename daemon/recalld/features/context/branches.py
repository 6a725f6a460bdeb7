"""A session's branch, kept between plans so that a plan reads only what is new."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

import apsw
from msgspec import UNSET

from recalld.core.store import sql
from recalld.features.context.window import BranchOutline
from recalld.features.sessions import content, queries
from recalld.features.sessions.events import EntryContent
from recalld.features.sessions.placement import Arrival
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Role

_MESSAGE_CHARS = 32
# A longer tool result is usually sent as a reference.
_RESULT_CHARS_MAX = 12_000


@dataclass(frozen=True, slots=True)
class Node:
    """An entry that is stored, at `position`, or else one that is only `held` in memory."""

    id: str
    role: Role
    at: int
    chars: int
    extra_bytes: int
    position: int = 0
    entry: int = 0
    held: EntryContent | None = None

    def blocks(self, db: apsw.Connection) -> list[Block]:
        return self.held.blocks if self.held else queries.blocks(db, self.entry)


class Branch:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._roles: list[Role] = []
        self._offsets = [0]

    @property
    def outline(self) -> BranchOutline:
        return BranchOutline(self._roles, self._offsets)

    def move_to(self, db: apsw.Connection, session: Session, leaf: int | None) -> None:
        known = self.nodes[-1].position if self.nodes else 0
        climbed = [Node(*link) for link in queries.climb(db, session, leaf, known)]
        if climbed and known and climbed[0] == self.nodes[-1]:
            self._extend(climbed[1:])
            return
        if climbed and climbed[0].position <= known:
            climbed = [Node(*link) for link in queries.climb(db, session, leaf)]
        self.nodes, self._roles, self._offsets = [], [], [0]
        self._extend(climbed)

    def including(self, arrivals: Sequence[Arrival], leaf: str | None) -> "Branch":
        """With the entries that retention holds in memory, each in its place by time."""
        whole = Branch()
        chain = _chain(arrivals, leaf)
        ids = {node.id for node in self.nodes}
        held = [node for node in chain if node.id not in ids]
        nodes = list(heapq.merge(self.nodes, held, key=attrgetter("at")))
        places = {node.id: at for at, node in enumerate(nodes)}
        # One that names a stored parent abandons all that lies between them.
        parents = {each.id: places.get(each.parent or "", len(nodes)) for each in arrivals}
        at, path = places.get(leaf or "", len(nodes) - 1), []
        while at >= 0:
            path.append(nodes[at])
            at = min(parents.get(nodes[at].id, at), at - 1)
        whole._extend(path[::-1])
        return whole

    def _extend(self, nodes: Sequence[Node]) -> None:
        self.nodes += nodes
        self._roles += (node.role for node in nodes)
        self._offsets[-1:] = accumulate(map(_weight, nodes), initial=self._offsets[-1])


def _weight(node: Node) -> int:
    large = node.role == "tool" and node.chars > _RESULT_CHARS_MAX
    return _MESSAGE_CHARS + (_RESULT_CHARS_MAX // 2 if large else node.chars)


def _chain(arrivals: Sequence[Arrival], leaf: str | None) -> list[Node]:
    """From the root to `leaf`. Where a parent is not among them, the one before stands in."""
    places = {arrival.id: at for at, arrival in enumerate(arrivals)}
    at, chain = places.get(leaf or "", len(arrivals) - 1), []
    while at >= 0:
        arrival = arrivals[at]
        if held := arrival.content:
            # As it would have been stored: a plan must not depend on retention.
            held = content.with_tool_names(held, {})
            said = (held.role, sql.micros(held.at), held.chars, held.extra_bytes)
            chain.append(Node(arrival.id, *said, held=held))
        if arrival.parent is None:
            break
        at = at - 1 if arrival.parent is UNSET else min(places.get(arrival.parent, at), at - 1)
    return chain[::-1]
