"""Short ids: prefixes of sessions' and memories' ids, and entries' handles."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.ids.methods import Ids

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Ids(daemon.store)]


FEATURE = Feature(build=_build)
