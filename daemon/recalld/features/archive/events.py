from typing import Literal, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class Copied(Event, tag="archive.copied", kw_only=True):
    """A copy of the store was made, which a purge cannot reach and so must name."""

    path: str
    kind: Literal["backup", "export"]

    def erased(self, erasure: Erasure) -> Self:
        return self
