"""The tools that a model is given. Each runs on the ordinary methods, as any client would."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.tools.methods import Tools
from recalld.features.tools.settings import ToolSettings

__all__ = [
    "FEATURE",
    "artifacts",
    "history",
    "live",
    "memories",
    "methods",
    "quoting",
    "reflect_tool",
    "use",
]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Tools(daemon.store, daemon.config, daemon.server.router, daemon.tokens)]


FEATURE = Feature(settings=[ToolSettings], build=_build)
