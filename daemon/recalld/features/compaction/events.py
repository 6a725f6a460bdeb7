from typing import Self

from msgspec import Struct

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Dated
from recalld.features.sessions.erasable import touches_session
from recalld_protocol.common import Classification

Sections = dict[str, list[str]]


class Cover(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """The entries from the key `first` through `last`, which in a tree name one path.

    The `children` cover its start, in order. From `start` on, the entries were read themselves.
    """

    first: str
    last: str
    entries: int
    start: str | None = None
    children: tuple[str, ...] = ()
    level: int = 0


class Summarised(Dated, tag="summary.made", kw_only=True):
    """Without a `model` it is extractive, and `fallback` says why if a model was asked."""

    id: str
    session: str
    cover: Cover
    sections: Sections
    classification: Classification = "normal"
    model: str | None = None
    fallback: str | None = None
    unverified: int = 0

    identities = frozenset({"cover"})

    def erased(self, erasure: Erasure) -> Self | None:
        """A model may have put the text in its own words, so all of the session's summaries go."""
        return None if touches_session(erasure, self.session) else self
