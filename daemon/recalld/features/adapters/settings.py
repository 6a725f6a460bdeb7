from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section


class ContinuationSettings(Section):
    """Consent to storage is the user's alone, so a project cannot give it."""

    table = "continuation"

    enabled: bool = False
    """Whether an adapter may send only what is new to the Responses API."""
    allow_provider_storage: bool = False
    """Your consent that the provider keeps the conversation, beyond any purge."""
    profiles: tuple[str, ...] = ("openai/*",)
    """The models that it is used for, as `PROVIDER/*` or `PROVIDER/ID`."""
    max_age_seconds: Annotated[int, Meta(ge=0, le=30 * 86_400)] = 1800
    """An older response is not continued."""
    retry: bool = True
    """Whether a call is repeated in full if the provider rejects its handle."""


class KvReuseSettings(Section):
    table = "kv_reuse"

    enabled: bool = False
    """Whether an adapter keeps a session on one slot of llama.cpp's server."""
    profiles: tuple[str, ...] = ("llama.cpp/*", "llama-cpp/*")
    """The models that it is used for. Each provider must be a local one."""
