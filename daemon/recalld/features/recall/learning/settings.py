from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section
from recalld_protocol.ranking import RankingMode


class RankingSettings(Section):
    table = "ranking"

    mode: RankingMode = "off"
    """`shadow` counts what the trained weights would reorder; `active` uses the promoted ones."""
    min_labels: Annotated[int, Meta(ge=1, le=10_000)] = 20
    """The fewest verdicts to train on."""
    max_labels: Annotated[int, Meta(ge=1, le=100_000)] = 10_000
    """The most verdicts to train on. The newest are used."""
