"""Recording sessions: from clients, from followed transcripts and from imports."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.capture import sources
from recalld.features.capture.flusher import Flusher, FlushSettings
from recalld.features.capture.follower import Follower
from recalld.features.capture.importer import Importer
from recalld.features.capture.intake import Intake
from recalld.features.capture.methods import Recorder
from recalld.features.capture.rereader import Rereader
from recalld.features.capture.retention_switches import RetentionSwitches
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions.late_indexer import LateIndexer
from recalld.features.sessions.session_holds import Holds

__all__ = [
    "FEATURE",
    "events",
    "files",
    "follower",
    "importer",
    "intake",
    "joining",
    "loading",
    "purged",
    "recording",
    "sources",
]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config = daemon.store, daemon.config
    holds, unstored = daemon.built(Holds), daemon.built(Unstored)
    indexer = daemon.built(LateIndexer)
    flusher = Flusher(store, config, holds)
    intake = Intake(store, config, daemon.privacy, holds, flusher, unstored)
    follower = Follower(store, config, intake, holds, daemon.watcher)
    return [
        intake,
        Recorder(store, config, holds, flusher, follower, unstored, indexer),
        RetentionSwitches(store, config, intake, follower, unstored),
        Importer(store, intake, indexer),
        Rereader(store, intake),
        follower,
        flusher,
    ]


FEATURE = Feature(projections=[sources.PROJECTION], settings=[FlushSettings], build=_build)
