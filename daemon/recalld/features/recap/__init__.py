"""What was done in a period, and what is still open."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.recap.methods import Recaps
from recalld.features.sessions.session_holds import Holds

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Recaps(daemon.store, daemon.config, daemon.built(Holds))]


FEATURE = Feature(build=_build)
