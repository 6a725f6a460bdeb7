"""Recall: candidates from words, meaning and time, one linear ranker, and a token budget."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.memory.mirror import Mirror
from recalld.features.recall import tables
from recalld.features.recall.learning import tables as learning_tables
from recalld.features.recall.learning.methods import Learning
from recalld.features.recall.learning.settings import RankingSettings
from recalld.features.recall.methods import Recall
from recalld.features.recall.settings import AutoRecallSettings

__all__ = [
    "FEATURE",
    "budget",
    "candidates",
    "direct",
    "events",
    "features",
    "gate",
    "headings",
    "hit_order",
    "injections",
    "learning",
    "methods",
    "outdated",
    "queries",
    "question",
    "quotes",
    "ranker",
    "remote_source",
    "requests",
    "settings",
    "standing",
    "surroundings",
]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config = daemon.store, daemon.config
    embeddings, tokens, synonyms = daemon.built(Embeddings), daemon.tokens, daemon.synonyms
    recall = Recall(store, config, daemon.built(Mirror), embeddings, tokens, synonyms)
    return [recall, Learning(store, config, recall)]


FEATURE = Feature(
    projections=[tables.PROJECTION, learning_tables.PROJECTION],
    settings=[AutoRecallSettings, RankingSettings],
    exchange=[tables.EXCHANGE, learning_tables.EXCHANGE],
    build=_build,
)
