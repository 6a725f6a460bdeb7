"""A briefing while it is put together."""

from collections.abc import Callable
from dataclasses import dataclass, field

from recalld.core.privacy.audience import Audience
from recalld.features.callers.callers import Caller
from recalld.features.recall.budget import Room
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.methods import Found
from recalld.features.sessions.queries import Session


@dataclass
class Draft:
    """Stored text must pass `audience` and fit into `room` before it is added.

    `events` are what the log will say was given. `found` is what recall has for a prompt: it is
    chosen from after the snapshot, because a remote source may still add to it.
    """

    caller: Caller
    session: Session
    provider: str
    audience: Audience
    room: Room
    count: Callable[[str], int]
    subagent: str | None = None
    standing: str = ""
    texts: list[str] = field(default_factory=list)
    events: list[Injected] = field(default_factory=list)
    found: Found | None = None

    @property
    def session_id(self) -> str:
        return self.session.about.session

    def add(self, occasion: str, text: str, items: list[Given]) -> None:
        if text:
            self.texts.append(text)
            self.events.append(self.event(occasion, text, items))

    def event(self, occasion: str, text: str, items: list[Given]) -> Injected:
        return Injected(
            session=self.session_id,
            items=items,
            tokens=self.count(text),
            occasion=occasion,
            subagent=self.subagent,
        )
