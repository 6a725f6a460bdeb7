from typing import Literal

from msgspec import Struct

from recalld.store.events import Event

State = Literal["given", "omitted", "withdrawn"]


class Given(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A memory's `id` and `revision`, or an entry's `key`, and the parts of its score.

    With `brief`, it is that session's brief up to the entry.
    """

    id: str | None = None
    revision: int | None = None
    key: str | None = None
    brief: str | None = None
    state: State = "given"
    parts: dict[str, float] = {}


class Injected(Event, tag="recall.injected", kw_only=True):
    """What a session was given unasked. It names the items and holds none of their text."""

    session: str
    items: list[Given]
    tokens: int
    occasion: str = "prompt"
