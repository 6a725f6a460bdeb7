"""Notes that users and harnesses already keep in Markdown, brought in as facts."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.capture.importer import Importer
from recalld.features.notes import tables
from recalld.features.notes.follower import NoteFollower
from recalld.features.notes.reader import NoteReader
from recalld.features.notes.settings import NoteSettings

__all__ = ["FEATURE", "loaded"]


def _build(daemon: Daemon) -> Sequence[object]:
    reader = NoteReader(daemon.store, daemon.config, daemon.privacy, daemon.paths.rules)
    daemon.built(Importer).read_notes_with(reader)
    return [NoteFollower(daemon.store, daemon.config, reader)]


FEATURE = Feature(
    projections=[tables.PROJECTION],
    settings=[NoteSettings],
    purge=tables.survey,
    exchange=[tables.EXCHANGE],
    build=_build,
)
