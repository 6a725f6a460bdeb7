"""The code index. It is a cache of working trees, so nothing of it is in the log."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.codebase.methods import Codebase
from recalld.features.codebase.settings import CodeSettings
from recalld.features.leases.keeper import Keeper

__all__ = ["FEATURE", "methods", "snippets"]


def _build(daemon: Daemon) -> Sequence[object]:
    keeper = daemon.built(Keeper)
    return [Codebase(daemon.store, daemon.config, daemon.privacy, keeper, daemon.derived)]


FEATURE = Feature(settings=[CodeSettings], build=_build)
