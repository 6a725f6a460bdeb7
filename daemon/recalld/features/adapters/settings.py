from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section


class ContinuationSettings(Section):
    """Consent to storage is the user's alone, so a project cannot give it."""

    table = "continuation"

    enabled: bool = False
    allow_provider_storage: bool = False
    profiles: tuple[str, ...] = ("openai/*",)
    max_age_seconds: Annotated[int, Meta(ge=0, le=30 * 86_400)] = 1800
    retry: bool = True


class KvReuseSettings(Section):
    table = "kv_reuse"

    enabled: bool = False
    profiles: tuple[str, ...] = ("llama.cpp/*", "llama-cpp/*")
