from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section
from recalld.core.privacy.audience import UNKNOWN


class AgentSettings(Section):
    table = "agents"
    per_project = True

    guidance: bool = True
    """Whether a session starts with short guidance on using memory."""
    briefs: bool = True
    """Whether an agent gets a brief of unfinished work, and after a compaction."""
    peers: bool = True
    """Whether an agent is told of the others at work, and of their claims."""
    subagents: bool = True
    """Whether a subagent gets the rules and pins."""
    failures: bool = True
    """Whether a failed command brings what fixed that error before."""
    files: bool = False
    """Whether reading a file brings a sentence about its past."""
    provider: str = UNKNOWN
    """Whose model a harness uses, for the privacy rules, if it does not say."""
    silence_minutes: Annotated[float, Meta(gt=0, le=1440)] = 30
    """How long a session with no known process may be silent before it ends."""
