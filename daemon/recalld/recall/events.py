from msgspec import Struct

from recalld.store.events import Event


class Given(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A memory's `id` and `revision`, or an entry's `key`, and the parts of its score."""

    id: str | None = None
    revision: int | None = None
    key: str | None = None
    parts: dict[str, float] = {}


class Injected(Event, tag="recall.injected", kw_only=True):
    """What a session was given unasked. It names the items and holds none of their text."""

    session: str
    items: list[Given]
    tokens: int
    occasion: str = "prompt"
