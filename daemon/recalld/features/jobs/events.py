"""None of these holds a prompt or an answer. What comes of an answer is an event of its own."""

import secrets
from datetime import datetime
from typing import Any, Literal, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import ALTERED_SESSIONS, SESSIONS
from recalld_protocol.jobs import JobKind

Ending = Literal["done", "failed", "cancelled"]


def new_id() -> str:
    return f"j_{secrets.token_hex(8)}"


class JobQueued(Event, tag="job.queued", kw_only=True):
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

    def erased(self, erasure: Erasure) -> Self | None:
        """A summary needs its whole path, while a distillation makes do with what is left."""
        broken = self.kind == "summary" and self.session in erasure[ALTERED_SESSIONS]
        return None if broken or self.session in erasure[SESSIONS] else self


class _Account(Event, kw_only=True):
    """What was spent stays spent, even if its job is erased."""

    identities = frozenset({"job"})

    def erased(self, erasure: Erasure) -> Self:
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


class JobFinished(_Account, tag="job.finished", kw_only=True):
    job: str
    state: Ending
    cause: str | None = None
