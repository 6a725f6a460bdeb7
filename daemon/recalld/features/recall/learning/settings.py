from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section
from recalld_protocol.ranking import RankingMode


class RankingSettings(Section):
    table = "ranking"

    mode: RankingMode = "off"
    min_labels: Annotated[int, Meta(ge=1, le=10_000)] = 20
    max_labels: Annotated[int, Meta(ge=1, le=100_000)] = 10_000
