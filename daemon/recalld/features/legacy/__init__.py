"""All that concerns the three tools that recalld replaces: pi-memoria, epimetheus and DS4."""

from collections.abc import Sequence
from pathlib import Path

from recalld.core.feature import Daemon, Feature
from recalld.features.legacy.methods import Migration
from recalld.features.memory.mirror import Mirror

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    mirror, synonyms = daemon.built(Mirror), Path(daemon.paths.synonyms)
    return [Migration(daemon.store, daemon.config, daemon.privacy, mirror, synonyms)]


FEATURE = Feature(build=_build)
