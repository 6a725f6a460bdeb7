"""Sharing facts and sessions with other machines through a Hindsight server."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.bank import purging, tables
from recalld.features.bank.methods import Bank
from recalld.features.bank.search import BankSearch
from recalld.features.bank.settings import BankSettings
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.recall.methods import Recall

__all__ = ["FEATURE", "settings"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config, privacy = daemon.store, daemon.config, daemon.privacy
    bank = Bank(store, config, privacy)
    daemon.built(Recall).remote = BankSearch(
        store, config, privacy, bank, daemon.built(Embeddings), daemon.synonyms, daemon.tokens
    )
    return [bank]


FEATURE = Feature(
    projections=[tables.PROJECTION, purging.PROJECTION],
    settings=[BankSettings],
    purge=purging.survey,
    build=_build,
)
