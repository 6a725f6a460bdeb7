"""What a service supplies so that its jobs can be run, and what it may use to that end."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import apsw
import structlog

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.store.events import Event
from recalld.features.jobs.events import JobQueued
from recalld_protocol.common import Classification

logger = structlog.get_logger()

# Local reasoning models put their thoughts into the answer, and some templates open the tag.
_THOUGHTS = re.compile(r"\A(?:.*</think>|\s*<think>.*)", re.DOTALL)


class Unusable(Exception):
    """A job cannot be run, or its answer not used. The message is logged, so it quotes nothing."""


@dataclass(frozen=True)
class Answer:
    text: str
    truncated: bool
    model: str


@dataclass(frozen=True)
class ModelRequest:
    """`conclude` runs on a reader, and turns the answer into events or raises `Unusable`."""

    system: str
    text: str
    max_output_tokens: int
    conclude: Callable[[apsw.Connection, Answer], Sequence[Event]]


class Sieve:
    """Every text on its way into one prompt passes here, whole, before anything cuts it."""

    def __init__(self, audience: Audience) -> None:
        self.audience = audience
        # The highest that went through, and so that of whatever the model makes of it.
        self.level: Classification = "normal"

    def narrow(self, allowed: Sequence[Classification]) -> None:
        audience = self.audience
        self.audience = Audience(audience.allowed & {*allowed}, audience.local, audience.floor)

    def masked(self, text: str) -> str:
        return self._passed(self.audience.masked(text), "normal")

    def whole(self, text: str, level: Classification) -> str | None:
        return self._passed(text, level) if self.audience.admits(text, level) else None

    def _passed(self, text: str, level: Classification) -> str:
        self.level = markers.strictest(self.level, markers.level_of(text, level))
        return markers.bare(text)


class Recipe(Protocol):
    """Both run on a reader's thread."""

    def prepare(self, db: apsw.Connection, job: JobQueued, sieve: Sieve) -> ModelRequest:
        """Raises `Unusable` if there is nothing to ask."""

    def give_up(self, db: apsw.Connection, job: JobQueued, cause: str) -> Sequence[Event]:
        """What stands in for the answer of a job that failed."""


@contextmanager
def contained() -> Iterator[None]:
    """A job outlives the daemon, so a fault that it meets would stop every later start as well."""
    try:
        yield
    except (Unusable, apsw.Error):
        raise
    except Exception:
        logger.exception("a model job met a fault")
        raise Unusable("it met a fault in recalld, which its log locates") from None


def without_thoughts(text: str) -> str:
    return _THOUGHTS.sub("", text).strip()
