"""What was done in a period, and what is still open."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.recall.methods import Recall
from recalld.features.recap.methods import Recaps
from recalld.features.sessions.session_holds import Holds

__all__ = ["FEATURE", "questions"]


def _build(daemon: Daemon) -> Sequence[object]:
    recaps = Recaps(daemon.store, daemon.config, daemon.built(Holds))
    daemon.built(Recall).answerers.append(recaps.answer)
    return [recaps]


FEATURE = Feature(build=_build)
