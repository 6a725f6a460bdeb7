"""The context engine: a bounded, explained plan for each model call. It writes no event."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.capture.follower import Follower
from recalld.features.capture.intake import Intake
from recalld.features.codebase.methods import Codebase
from recalld.features.compaction.methods import Compactor
from recalld.features.context.engine import Engine
from recalld.features.context.methods import Contexts
from recalld.features.context.plan_quality import PlanQuality
from recalld.features.context.settings import ContextSettings
from recalld.features.context.supplements import Retriever
from recalld.features.memory.mirror import Mirror
from recalld.features.recall.methods import Recall
from recalld.features.retention.unstored import Unstored

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config, tokens = daemon.store, daemon.config, daemon.tokens
    engine = Engine(tokens, Retriever(daemon.built(Recall), daemon.built(Codebase), tokens.count))
    unstored = daemon.built(Unstored)
    contexts = Contexts(
        store,
        config,
        engine,
        daemon.built(Mirror),
        daemon.built(Follower),
        daemon.built(Intake),
        unstored,
        daemon.built(Compactor),
        daemon.derived,
    )
    return [contexts, PlanQuality(store, config, daemon.server.router, engine, unstored)]


FEATURE = Feature(settings=[ContextSettings], build=_build)
