"""Making one project of several, and telling which look like worktrees of one."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.merges.methods import Merges

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Merges(daemon.store, daemon.config)]


FEATURE = Feature(build=_build)
