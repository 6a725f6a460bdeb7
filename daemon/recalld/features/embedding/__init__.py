"""Vectors for passages and queries, from a local model or an endpoint."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.embedding.embedders import EmbeddingSettings
from recalld.features.embedding.embeddings import Embeddings

__all__ = ["FEATURE", "embeddings", "vectors"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Embeddings(daemon.store, daemon.config, daemon.privacy, daemon.derived)]


FEATURE = Feature(settings=[EmbeddingSettings], build=_build)
