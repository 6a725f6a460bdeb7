"""The daemon itself: its status, its settings and its log."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.admin.methods import Admin

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Admin(daemon)]


FEATURE = Feature(build=_build)
