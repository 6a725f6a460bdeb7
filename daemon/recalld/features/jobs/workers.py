"""Who runs a job, and what they report of it."""

from dataclasses import dataclass, field

from recalld.core.server.calls import Peer
from recalld.features.jobs.queries import Wanted


@dataclass(frozen=True)
class Worker:
    """Without a `peer` and a term, its lease lasts until the daemon ends it."""

    provider: str
    model: str | None = None
    actor: str = "daemon"
    wanted: Wanted = field(default_factory=Wanted)
    context_window: int | None = None
    ttl_ms: int | None = None
    peer: Peer | None = None

    @property
    def model_key(self) -> tuple[str, str | None]:
        return self.provider, self.model


@dataclass(frozen=True)
class Usage:
    """None is a count that was not reported."""

    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Failure:
    """Unless `sent`, the model is taken not to have run, and the call costs nothing."""

    cause: str
    transport: bool = False
    sent: bool = False
    retry_seconds: float = 0
    busy: bool = False
