"""What the adapters of other runtimes may do."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.adapters.methods import Adapters
from recalld.features.adapters.settings import ContinuationSettings, KvReuseSettings

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Adapters(daemon.store, daemon.config)]


FEATURE = Feature(settings=[ContinuationSettings, KvReuseSettings], build=_build)
