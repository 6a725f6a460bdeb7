"""The entries of live sessions that retention keeps off the disk."""

from collections.abc import Sequence

from msgspec.structs import replace

from recalld.core.store.erasure import Erasure
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.placement import Arrival
from recalld.features.tombstones.targets import target_of
from recalld_protocol import limits


class Unstored:
    """Past its limit it forgets the session that was least recently added to."""

    def __init__(self) -> None:
        self._arrivals: dict[str, dict[str, Arrival]] = {}
        self._chars: dict[str, int] = {}
        self._leaves: dict[str, str] = {}

    def of(self, session: str) -> list[Arrival]:
        return list(self._arrivals.get(session, {}).values())

    def leaf_of(self, session: str) -> str | None:
        """Where the agent has moved to since the last entry, if anywhere."""
        return self._leaves.get(session)

    def move(self, session: str, leaf: str) -> bool:
        """False if the entry is not one of these."""
        if session in self._arrivals:
            self._leaves[session] = leaf
        return leaf in self._arrivals.get(session, ())

    def add(self, session: str, arrivals: Sequence[Arrival]) -> int:
        """Returns how many entries are new."""
        self._leaves.pop(session, None)
        if not arrivals:
            return 0
        held = self._arrivals[session] = self._arrivals.pop(session, {})
        new = {each.id: each for each in arrivals if each.id not in held}
        held |= new
        sizes = [each.content.chars for each in new.values() if each.content]
        self._chars[session] = self._chars.get(session, 0) + sum(sizes)
        while sum(self._chars.values()) > limits.UNSTORED_CHARS_MAX:
            self.forget(next(iter(self._arrivals)))
        return len(sizes)

    def forget(self, session: str) -> None:
        self._arrivals.pop(session, None)
        self._chars.pop(session, None)
        self._leaves.pop(session, None)

    def erase(self, erasure: Erasure) -> None:
        before = target_of(erasure).before
        for session, held in list(self._arrivals.items()):
            if session in erasure[SESSIONS]:
                self.forget(session)
                continue
            for id, arrival in list(held.items()):
                if before and arrival.content and arrival.content.at < before:
                    held[id] = replace(arrival, content=None)
                elif erasure.text:
                    held[id] = replace(arrival, content=erasure.text.scrub(arrival.content))
