"""The gate that every write's text passes before anything stores it."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import msgspec
import trio
from msgspec.structs import astuple

from recalld.config import Config, Section
from recalld.text.secrets import Redactor
from recalld_protocol import limits, wire
from recalld_protocol.common import Classification, Params, Write
from recalld_protocol.errors import Refusal

T = TypeVar("T")

_NESTING = (str, list, tuple, dict, msgspec.Struct)
# Beyond this many bytes, redaction would hold up the other clients' requests.
_INLINE_BYTES_MAX = 64 * 1024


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


def redacted(value: T, redactor: Redactor, depth: int = 0) -> T:
    """A copy with every string redacted, however it is nested."""
    if depth > limits.NESTING_DEPTH_MAX:
        raise wire.too_deep()
    result: Any = value
    if isinstance(value, str):
        result = redactor.redact(value)
    elif isinstance(value, list | tuple):
        # In a command's arguments, an option names the value that follows it.
        result = type(value)(
            redactor.redact_field(before, item)
            if isinstance(item, str) and isinstance(before, str) and before.startswith("--")
            else redacted(item, redactor, depth + 1)
            for before, item in pairwise((None, *value))
        )
    elif isinstance(value, dict):
        result = {
            redactor.redact(name): redactor.redact_field(name, item)
            if isinstance(item, str)
            else redacted(item, redactor, depth + 1)
            for name, item in value.items()
        }
    elif isinstance(value, msgspec.Struct):
        changes = {
            name: clean
            for name, item in zip(value.__struct_fields__, astuple(value), strict=True)
            if item
            and name != "request_id"  # It is stored hashed, and must stay distinct.
            and isinstance(item, _NESTING)
            and (clean := redacted(item, redactor, depth + 1)) != item
        }
        result = msgspec.structs.replace(value, **changes) if changes else value
    return result  # type: ignore[no-any-return]
