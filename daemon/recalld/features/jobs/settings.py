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
    daily_tokens: Count = 500_000
    request_tokens: Annotated[int, Meta(ge=2000, le=limits.WINDOW_TOKENS_MAX)] = 16_000
    max_attempts: Annotated[int, Meta(ge=1, le=20)] = 4
    retry_seconds: Annotated[float, Meta(ge=0, le=3600)] = 2
    url: Annotated[str, Meta(pattern=r"^(?:https?://\S+)?$")] = ""
    model: str = ""
    provider: str = ""
    api_key: str = ""
    parallel: Annotated[int, Meta(ge=1, le=16)] = 2
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 300


def switched_on(settings: Settings) -> bool:
    return settings[JobSettings].enabled and JobSettings.table not in settings.closed
