"""Who a text is for, and so what of it they may have. Every way out of the store asks here."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from recalld.config import Settings
from recalld.privacy import PrivacySettings
from recalld.text import markers
from recalld_protocol import limits, wire
from recalld_protocol.common import Classification
from recalld_protocol.errors import Refusal
from recalld_protocol.privacy import USER

PLACEHOLDER = "[withheld for privacy]"


@dataclass(frozen=True)
class Audience:
    """`level` below is that of the memory or session that a text belongs to.

    `floor` is the level of all that is not classified higher.
    """

    allowed: frozenset[Classification]
    local: bool
    floor: Classification = "normal"
    person: bool = False

    def admits(self, text: str, level: Classification = "normal") -> bool:
        """Whether all of it may go."""
        base = markers.strictest(self.floor, level)
        return base in self.allowed and all(
            part in self.allowed for _, _, part in markers.spans(text, base)
        )

    def masked(self, text: str, level: Classification = "normal") -> str:
        """With a placeholder for each part that may not go."""
        if self.admits(text, level):
            return text
        parts = markers.spans(text, markers.strictest(self.floor, level))
        return "".join(
            "".join(text[start:stop] for start, stop, _ in run) if allowed else PLACEHOLDER
            for allowed, run in groupby(parts, lambda part: part[2] in self.allowed)
        )

    def quoted(self, excerpt: str, whole: str, level: Classification = "normal") -> str | None:
        """An excerpt of `whole` as a supplement: entire and with its level on it, or not at all."""
        if self.person:
            return excerpt
        base = markers.strictest(self.floor, level)
        found = _levels_of(excerpt, whole, base)
        if not found <= self.allowed:
            return None
        highest = markers.strictest(*found)
        return excerpt if highest == self.floor else markers.marked(excerpt, highest)

    def checked(self, value: Any, withheld: list[None], depth: int = 0) -> Any:
        """Any JSON value with its marked parts masked. `withheld` grows by one for each text."""
        if depth > limits.NESTING_DEPTH_MAX:
            raise wire.too_deep()
        if isinstance(value, list):
            return [self.checked(item, withheld, depth + 1) for item in value]
        if isinstance(value, dict):
            return {
                self.checked(name, withheld): self.checked(item, withheld, depth + 1)
                for name, item in value.items()
            }
        if not isinstance(value, str) or self.admits(value):
            return value
        withheld.append(None)
        return self.masked(value)


EVERYONE_HERE = Audience(frozenset(markers.LEVELS), local=True, person=True)


def of(settings: Settings, provider: str | None) -> Audience:
    """An unknown provider counts as remote. Refuses while the privacy settings are wrong."""
    if provider == USER:
        return EVERYONE_HERE
    if mistake := settings.closed.get(PrivacySettings.table):
        raise Refusal(
            "privacy",
            f"Nothing is sent to a model while the privacy settings are wrong: {mistake}.",
            "Correct them, then run `recall config --reload`.",
        )
    privacy, name = settings[PrivacySettings], (provider or "").casefold()
    local = name in map(str.casefold, privacy.local_providers)
    own = {each.casefold(): levels for each, levels in privacy.providers.items()}.get(name)
    allowed = own if own is not None else markers.LEVELS if local else privacy.remote_allowed
    # Whatever a rule says, local-only never leaves.
    kept = frozenset(level for level in allowed if local or level != "local-only")
    return Audience(kept, local, privacy.default_classification)


def _levels_of(excerpt: str, whole: str, base: Classification) -> set[Classification]:
    """An excerpt may have lost the markers around it, so look where it stands in the whole."""
    parts = list(markers.spans(whole, base))
    core = excerpt.strip("…")
    if len(parts) > 1 and (at := whole.find(core)) >= 0 and whole.find(core, at + 1) < 0:
        parts = [part for part in parts if part[0] < at + len(core) and part[1] > at]
    return {level for _, _, level in parts} or {base}
