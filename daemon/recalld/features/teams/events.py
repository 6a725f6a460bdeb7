from typing import Literal, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.teams.pages import ItemKind, Page
from recalld_protocol.memory import Memory


class _OfIdentities(Event, kw_only=True):
    team: str

    def erased(self, erasure: Erasure) -> Self:
        return self

    def without(self, erasure: Erasure) -> Self:
        return self


class Joined(Event, tag="team.joined", kw_only=True):
    """From now on this store writes as `origin`, for `member`. Its last origin is `replaced`.

    `projects` are the ids of the team's project here, that of its folder first.
    """

    team: str
    place: str
    origin: str
    member: str
    projects: tuple[str, ...]
    replaced: str | None = None

    identities = frozenset({"team", "place", "origin", "member", "replaced"})

    def erased(self, erasure: Erasure) -> Self:
        return self


class Left(_OfIdentities, tag="team.left"):
    pass


class Shared(_OfIdentities, tag="team.shared", kw_only=True):
    memory: str


class Withdrawn(_OfIdentities, tag="team.withdrawn", kw_only=True):
    """It is no longer shared, and the teammates erase it."""

    kind: ItemKind
    source: str


class EpisodesSwitched(_OfIdentities, tag="team.episodes_switched", kw_only=True):
    shared: bool


class PageRead(_OfIdentities, tag="team.page_read", kw_only=True):
    origin: str
    member: str
    number: int
    page: Page


class PageWritten(_OfIdentities, tag="team.page_written", kw_only=True):
    """It is logged before it is put. Its bodies are as of the commit `through`."""

    number: int
    page: Page
    through: int = 0


class Marked(_OfIdentities, tag="team.marked", kw_only=True):
    """Bodies were applied here, are lacking in the place, or are gone from where they had to go."""

    bodies: list[str]
    state: Literal["held", "missing", "old", "erased"]


class Refilled(_OfIdentities, tag="team.refilled"):
    """The place had lost pages of this store's, which were put back."""


class Offered(Event, tag="team.offered", kw_only=True):
    """A teammate's rule or pin, as it would be here if it were accepted."""

    team: str
    id: str
    memory: Memory

    def erased(self, erasure: Erasure) -> Self | None:
        id = self.memory.id
        return None if id in erasure[MEMORIES] or id in erasure[ALTERED_MEMORIES] else self


class OfferClosed(_OfIdentities, tag="team.offer_closed", kw_only=True):
    id: str
    outcome: Literal["accepted", "declined", "withdrawn"]
