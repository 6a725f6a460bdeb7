from typing import Annotated

from msgspec import Meta

from recalld.audience import UNKNOWN
from recalld.config import Section


class AgentSettings(Section):
    table = "agents"
    per_project = True

    guidance: bool = True
    briefs: bool = True
    peers: bool = True
    # For a harness that does not say whose model it uses.
    provider: str = UNKNOWN
    silence_minutes: Annotated[float, Meta(gt=0, le=1440)] = 30
