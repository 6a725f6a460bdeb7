from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Dated
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.recall.quotes import Quote
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ENTRIES, SESSIONS

State = Literal["given", "omitted", "withdrawn"]
# What the ranker saw of one candidate, less the zeros. A penalty that applies is 1.
Features = dict[str, float]


class Given(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A memory's `id` or an `observation` with its `revision`, or an entry's `key`.

    With `brief`, it is that session's brief up to the entry. `remote` is a hit's id in the bank.
    With `episode_of`, it is that session's episode which the entry concludes.
    `quote` says which part of it was given.
    """

    id: str | None = None
    revision: int | None = None
    key: str | None = None
    brief: str | None = None
    episode_of: str | None = None
    remote: str | None = None
    observation: str | None = None
    state: State = "given"
    parts: dict[str, float] = {}
    features: Features = {}
    quote: Quote | None = None


class Injected(Dated, tag="recall.injected", kw_only=True):
    """What a session was given unasked. It names the items and holds none of their text.

    `runners_up` were not given. Feedback on an item is measured against them.
    A `subagent` has a context of its own, so what it was given its session has not seen.
    `claims` are the tokens of those that it was warned of.
    """

    session: str
    items: list[Given]
    tokens: int
    occasion: str = "prompt"
    dense: bool = False
    runners_up: list[Features] = []
    subagent: str | None = None
    claims: list[int] = []

    identities = frozenset({"items", "occasion", "runners_up", "subagent"})

    def erased(self, erasure: Erasure) -> Self | None:
        if self.session in erasure[SESSIONS]:
            return None
        altered = erasure[ALTERED_MEMORIES], erasure[ALTERED_ENTRIES]
        items = [
            replace(item, quote=None) if item.id in altered[0] or item.key in altered[1] else item
            for item in self.items
            if item.id not in erasure[MEMORIES]
            and item.key not in erasure[ENTRIES]
            and item.episode_of not in erasure[SESSIONS]
            and item.brief not in erasure[SESSIONS]
        ]
        return replace(self, items=items)
