from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section
from recalld.core.privacy.audience import UNKNOWN


class AgentSettings(Section):
    table = "agents"
    per_project = True

    guidance: bool = True
    briefs: bool = True
    peers: bool = True
    subagents: bool = True
    failures: bool = True
    files: bool = False
    # For a harness that does not say whose model it uses.
    provider: str = UNKNOWN
    silence_minutes: Annotated[float, Meta(gt=0, le=1440)] = 30
