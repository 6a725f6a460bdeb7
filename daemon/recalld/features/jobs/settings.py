from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section, Settings
from recalld_protocol import limits
from recalld_protocol.common import Count


class JobSettings(Section):
    table = "jobs"
    # A mistyped cap or provider must not leave the defaults to spend and send.
    fails_closed = True
    secret_keys = ("api_key",)

    enabled: bool = False
    """Whether jobs are queued and handed out."""
    daily_tokens: Count = 500_000
    """Input and output of all workers in one UTC day."""
    request_tokens: Annotated[int, Meta(ge=2000, le=limits.WINDOW_TOKENS_MAX)] = 16_000
    """The size of one call, output included. A model's reasoning comes on top."""
    max_attempts: Annotated[int, Meta(ge=1, le=20)] = 4
    """The most calls for one job."""
    retry_seconds: Annotated[float, Meta(ge=0, le=3600)] = 2
    """The first pause after a transport error. It doubles, up to an hour."""
    url: Annotated[str, Meta(pattern=r"^(?:https?://\S+)?$")] = ""
    """A chat-completions endpoint. Without it, jobs wait for agents."""
    model: str = ""
    """The endpoint's model."""
    provider: str = ""
    """The endpoint's name in the privacy settings."""
    api_key: str = ""
    """The endpoint's key."""
    parallel: Annotated[int, Meta(ge=1, le=16)] = 2
    """Calls to the endpoint at one time."""
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 300
    """How long one call to the endpoint may take."""


def switched_on(settings: Settings) -> bool:
    return settings[JobSettings].enabled and JobSettings.table not in settings.closed
