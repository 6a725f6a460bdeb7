"""Erasure: finding what must go, having every service forget it, and checking that it went."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.capture.follower import Follower
from recalld.features.purge.methods import Purger

__all__ = ["FEATURE", "methods"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config, privacy = daemon.store, daemon.config, daemon.privacy
    return [Purger(store, config, privacy, daemon.paths, daemon.built(Follower), daemon.services)]


FEATURE = Feature(build=_build)
