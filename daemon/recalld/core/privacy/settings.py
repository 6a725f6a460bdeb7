from functools import lru_cache

from recalld.core.config import Section
from recalld.core.privacy.redaction import label
from recalld.core.privacy.secrets import Redactor
from recalld_protocol.common import Classification


class PrivacySettings(Section):
    table = "privacy"
    fails_closed = True
    secret_keys = ("redact_patterns",)

    redact_patterns: tuple[str, ...] = ()
    """RE2 patterns for further text to redact."""
    allow_remote_embedding: tuple[str, ...] = ()
    """The URLs that may be used for embeddings."""
    default_classification: Classification = "normal"
    """The level of text that has none. A provider that may not have it gets nothing."""
    local_providers: tuple[str, ...] = ("ollama", "llama.cpp", "llama-cpp", "lmstudio")
    """These get everything. Any other provider, or an unnamed one, is remote."""
    remote_allowed: tuple[Classification, ...] = ("normal", "internal")
    """What remote providers get."""
    providers: dict[str, tuple[Classification, ...]] = {}
    """A provider's own list. No list lets `local-only` go to a remote one."""

    def __post_init__(self) -> None:
        redactor_for(self.redact_patterns)
        if "local-only" in self.remote_allowed:
            raise ValueError("local-only cannot be allowed to remote providers")

    def stored_label(self, name: str) -> str:
        """What a write makes of a tag or key."""
        return label(name, redactor_for(self.redact_patterns))


@lru_cache(maxsize=2)
def redactor_for(patterns: tuple[str, ...]) -> Redactor:
    return Redactor(patterns)
