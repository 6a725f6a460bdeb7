"""Counting what the last trained model would change. It is never logged."""

import threading
from collections.abc import Sequence

from msgspec.structs import replace

from recalld.features.recall import ranker
from recalld.features.recall.events import Features
from recalld_protocol.ranking import RankingModel, ShadowCounts


class Shadow:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._checksum = ""
        self._counts = ShadowCounts()

    def compare(
        self, model: RankingModel, field: Sequence[Features], shown: int, *, dense: bool
    ) -> None:
        shipped = ranker.order(field, ranker.WEIGHTS, dense=dense)[:shown]
        learned = ranker.order(field, model.weights, dense=dense)[:shown]
        with self._lock:
            if model.checksum != self._checksum:
                self._checksum, self._counts = model.checksum, ShadowCounts()
            self._counts.searches += 1
            self._counts.first_changed += shipped[:1] != learned[:1]
            self._counts.order_changed += shipped != learned

    def counts(self, model: RankingModel | None) -> ShadowCounts:
        with self._lock:
            current = model and model.checksum == self._checksum
            return replace(self._counts) if current else ShadowCounts()
