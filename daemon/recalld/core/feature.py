"""What a feature declares, and what it is given to build itself with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from recalld.core.config import Config, Section
from recalld.core.host.watch import Watcher
from recalld.core.privacy.gate import Privacy
from recalld.core.rebuild import Rebuild
from recalld.core.server import diagnostics
from recalld.core.server.listener import Server
from recalld.core.service import Service
from recalld.core.store.events import Catalog, Exchange, Projection, Survey
from recalld.core.store.store import Store
from recalld.core.text.synonyms import SynonymFile
from recalld.core.text.tokens import TokenCounter
from recalld_protocol.paths import Paths

T = TypeVar("T")


@dataclass
class Daemon:
    """The core's objects, and the `services` of the features that have been built so far."""

    paths: Paths
    config: Config
    store: Store
    privacy: Privacy
    server: Server
    watcher: Watcher
    tokens: TokenCounter
    synonyms: SynonymFile
    rebuild: Rebuild
    services: list[Service] = field(default_factory=list)
    _built: list[object] = field(default_factory=list)

    @property
    def derived(self) -> Path:
        return Path(self.paths.derived)

    def add(self, built: Sequence[object]) -> None:
        self._built += built
        self.services += (each for each in built if isinstance(each, Service))

    def built(self, kind: type[T]) -> T:
        """The object of this class that an earlier feature built."""
        (found,) = (each for each in self._built if isinstance(each, kind))
        return found

    async def reload(self) -> None:
        self.config.reload()
        diagnostics.announce(self.config)
        for service in self.services:
            service.reconfigure()
        if self.rebuild.progress:
            # No service has started, and nothing can be logged yet.
            return
        for service in self.services:
            await service.reconfigured()


@dataclass(frozen=True, kw_only=True)
class Feature:
    """`build` returns its long-lived objects. Services start and stop in that order."""

    projections: Sequence[Projection] = ()
    settings: Sequence[type[Section]] = ()
    purge: Survey | None = None
    exchange: Sequence[Exchange] = ()
    build: Callable[[Daemon], Sequence[object]] = lambda _: ()


def catalog_of(features: Sequence[Feature]) -> Catalog:
    return Catalog(
        [each for feature in features for each in feature.projections],
        [feature.purge for feature in features if feature.purge],
        [each for feature in features for each in feature.exchange],
    )
