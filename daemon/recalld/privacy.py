"""The gate that every write's text passes before anything stores it."""

from functools import lru_cache
from typing import Any

import msgspec
import trio

from recalld.config import Config, Section
from recalld.redaction import changed_fields, label, redacted
from recalld.text.secrets import Redactor
from recalld_protocol import wire
from recalld_protocol.common import Classification, Params, Write
from recalld_protocol.errors import Refusal

# Beyond this many bytes, redaction would hold up the other clients' requests.
_INLINE_BYTES_MAX = 64 * 1024
_SAVED_FIELDS = ("content", "tags", "key", "source", "reason", "name", "extra_context")


class PrivacySettings(Section):
    table = "privacy"
    fails_closed = True
    secret_keys = ("redact_patterns",)

    redact_patterns: tuple[str, ...] = ()
    allow_remote_embedding: tuple[str, ...] = ()
    default_classification: Classification = "normal"
    local_providers: tuple[str, ...] = ("ollama", "llama.cpp", "llama-cpp", "lmstudio")
    remote_allowed: tuple[Classification, ...] = ("normal", "internal")
    providers: dict[str, tuple[Classification, ...]] = {}

    def __post_init__(self) -> None:
        _redactor(self.redact_patterns)
        if "local-only" in self.remote_allowed:
            raise ValueError("local-only cannot be allowed to remote providers")

    def stored_label(self, name: str) -> str:
        """What a write makes of a tag or key."""
        return label(name, _redactor(self.redact_patterns))


@lru_cache(maxsize=2)
def _redactor(patterns: tuple[str, ...]) -> Redactor:
    return Redactor(patterns)


class Privacy:
    def __init__(self, config: Config) -> None:
        self._config = config

    def redactor(self) -> Redactor:
        """Refuses while a mistake leaves it unknown what must be kept out."""
        if mistake := self._config.settings.closed.get(PrivacySettings.table):
            raise Refusal(
                "privacy",
                f"No text is stored while the privacy settings are wrong: {mistake}.",
                "Correct them, then run `recall config --reload`.",
            )
        return _redactor(self._config[PrivacySettings].redact_patterns)

    async def admit(self, params: Params[Any]) -> Params[Any]:
        if not isinstance(params, Write):
            return params
        patterns = self._config[PrivacySettings].redact_patterns
        redactor = self.redactor() if params.stores_text else _redactor(patterns)
        try:
            if len(msgspec.json.encode(params)) <= _INLINE_BYTES_MAX:
                return redacted(params, redactor)
        except RecursionError:
            raise wire.too_deep() from None
        return await trio.to_thread.run_sync(redacted, params, redactor)


def with_notice(sent: Params[Any], admitted: Params[Any], result: Any) -> Any:
    """The reply to a deliberate save says so if redaction changed what was saved."""
    if admitted is sent or not hasattr(result, "notices"):
        return result
    fields = [name for name in changed_fields(sent, admitted) if name in _SAVED_FIELDS]
    if not fields:
        return result
    where = " and ".join(name.replace("_", " ") for name in fields)
    notice = f"Something in the {where} looked like a secret, and was redacted."
    return msgspec.structs.replace(result, notices=(*(result.notices or ()), notice))
