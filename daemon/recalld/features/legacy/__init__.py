"""All that concerns the three tools that recalld replaces: pi-memoria, epimetheus and DS4."""

from collections.abc import Sequence
from pathlib import Path

from recalld.core.feature import Daemon, Feature
from recalld.features.capture.intake import Intake
from recalld.features.legacy import session_notes, tool_aliases
from recalld.features.legacy.methods import Migration
from recalld.features.memory.mirror import Mirror
from recalld.features.tools.methods import Tools

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    daemon.built(Intake).read_notes_with(session_notes.noted)
    daemon.built(Tools).add_runners(tool_aliases)
    mirror, synonyms = daemon.built(Mirror), Path(daemon.paths.synonyms)
    return [Migration(daemon.store, daemon.config, daemon.privacy, mirror, synonyms)]


FEATURE = Feature(build=_build)
