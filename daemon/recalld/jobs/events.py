"""None of these holds a prompt or an answer. What comes of an answer is an event of its own."""

import secrets
from datetime import datetime
from typing import Any, Literal, Self

from recalld.store.doom import Doom
from recalld.store.events import Event
from recalld_protocol.jobs import JobKind

Ending = Literal["done", "failed", "cancelled"]


def new_id() -> str:
    return f"j_{secrets.token_hex(8)}"


class Queued(Event, tag="job.queued", kw_only=True):
    """`spec` names its sources. It starts once the jobs `after` have ended.

    `tokens` is about the most that one call will cost. An ended job may be queued again.
    """

    job: str
    kind: JobKind
    session: str | None = None
    spec: dict[str, Any] = {}
    after: list[str] = []
    tokens: int

    identities = frozenset({"job", "spec", "after"})

    def erased(self, doom: Doom) -> Self | None:
        """A summary needs its whole path, while a distillation makes do with what is left."""
        broken = self.kind == "summary" and self.session in doom.altered_sessions
        return None if broken or self.session in doom.sessions else self


class _Account(Event, kw_only=True):
    """What was spent stays spent, even if its job is erased."""

    identities = frozenset({"job"})

    def erased(self, doom: Doom) -> Self:
        return self


class Started(_Account, tag="job.started", kw_only=True):
    """A call began under the lease with this `token`. It counts as this much until it is billed."""

    job: str
    token: int
    provider: str
    model: str | None = None
    input_tokens: int
    output_tokens: int


class Billed(_Account, tag="job.billed", kw_only=True):
    token: int
    input_tokens: int
    output_tokens: int


class Deferred(_Account, tag="job.deferred", kw_only=True):
    job: str
    until: datetime
    cause: str


class Finished(_Account, tag="job.finished", kw_only=True):
    job: str
    state: Ending
    cause: str | None = None
