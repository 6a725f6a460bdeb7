"""Why a file is as it is: the episodes that changed it, by their edits and their commits."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.recall.methods import Recall
from recalld.features.why.methods import Why

__all__ = ["FEATURE", "questions"]


def _build(daemon: Daemon) -> Sequence[object]:
    why = Why(daemon.store, daemon.config)
    daemon.built(Recall).answerers.append(why.answer)
    return [why]


FEATURE = Feature(build=_build)
