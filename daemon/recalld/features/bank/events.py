"""None of these holds any text, or a hash of one. An item is `memory:ID` or `session:ID`."""

from datetime import datetime
from typing import Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class _Lasting(Event, kw_only=True):
    """A purge leaves these whole: they are how it is known which copies the bank must erase."""

    def erased(self, erasure: Erasure) -> Self:
        return self

    def without(self, erasure: Erasure) -> Self:
        return self


class Connected(_Lasting, tag="bank.connected", kw_only=True):
    """What is saved or flushed from here on goes to this bank, and to no other.

    `store` marks this store's documents there. `terms` changes with the settings that decide
    what may leave, and every item is then looked at again.
    """

    address: str
    store: str
    terms: str


class Disconnected(_Lasting, tag="bank.disconnected"):
    pass


class Queued(_Lasting, tag="bank.queued", kw_only=True):
    items: list[str]


class Sending(_Lasting, tag="bank.sending", kw_only=True):
    """The item as of the commit `through` is about to be handed over, as this operation."""

    item: str
    through: int
    operation: str


class Settled(_Lasting, tag="bank.settled", kw_only=True):
    """The bank has finished with the item as of the commit `through`, and `holds` it or not."""

    item: str
    through: int
    holds: bool


class DeliveryFailed(_Lasting, tag="bank.failed", kw_only=True):
    """Without `retry_at` it is given up, until it changes or is queued again."""

    item: str
    through: int
    cause: str
    retry_at: datetime | None = None
