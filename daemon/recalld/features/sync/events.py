from typing import Literal, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sync.pages import Notice, Page
from recalld.features.sync.stamps import Mark, Stamps

# In an erasure: the other machines' erasures that this purge carries out.
CAUSES = "sync_erasures"


class _OfIdentities(Event):
    def erased(self, erasure: Erasure) -> Self:
        return self

    def without(self, erasure: Erasure) -> Self:
        return self


class Joined(_OfIdentities, tag="sync.joined", kw_only=True):
    """From now on this store writes to the space as `origin`. `space` says nothing of its key."""

    space: str
    place: str
    origin: str


class Left(_OfIdentities, tag="sync.left"):
    pass


class PageRead(_OfIdentities, tag="sync.page_read", kw_only=True):
    origin: str
    number: int
    page: Page


class Holding(_OfIdentities, tag="sync.holding", kw_only=True):
    """A body was applied or written here. Of a session, it has these entries and this stamp."""

    body: str
    keys: list[str] = []
    mark: Mark | None = None


class PageWritten(_OfIdentities, tag="sync.page_written", kw_only=True):
    """It is logged before it is put. The things in `sent` are sent up to the commit `through`."""

    origin: str
    number: int
    page: Page
    sent: list[tuple[str, str]] = []
    through: int = 0


class Stamped(_OfIdentities, tag="sync.stamped", kw_only=True):
    """A memory's stamps at a revision. They are `due` if the space has yet to hear of them.

    `loser` is the revision with a text that lost to a concurrent one.
    """

    id: str
    revision: int
    stamps: Stamps
    due: bool = False
    loser: int | None = None


class Marked(_OfIdentities, tag="sync.marked", kw_only=True):
    """Bodies that are `missing` are written anew, and `lost` ones are a forgotten machine's."""

    bodies: list[str]
    state: Literal["missing", "lost", "deleted"]


class Refilled(_OfIdentities, tag="sync.refilled"):
    """The place had lost pages of this store's, which were put back."""


class Noticed(_OfIdentities, tag="sync.noticed", kw_only=True):
    """Something for the other machines that no other event of this store implies."""

    notice: Notice
