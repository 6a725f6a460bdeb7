"""The gate that every write's text passes before anything stores it."""

from typing import Any

import msgspec
import trio

from recalld.core.config import Config
from recalld.core.privacy.redaction import changed_fields, redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.privacy.settings import PrivacySettings, redactor_for
from recalld_protocol import wire
from recalld_protocol.common import Params, Write
from recalld_protocol.errors import Refusal

# Beyond this many bytes, redaction would hold up the other clients' requests.
_INLINE_BYTES_MAX = 64 * 1024
_SAVED_FIELDS = ("content", "tags", "key", "source", "reason", "name", "extra_context")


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
        return redactor_for(self._config[PrivacySettings].redact_patterns)

    async def admit(self, params: Params[Any]) -> Params[Any]:
        if not isinstance(params, Write):
            return params
        patterns = self._config[PrivacySettings].redact_patterns
        redactor = self.redactor() if params.stores_text else redactor_for(patterns)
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
