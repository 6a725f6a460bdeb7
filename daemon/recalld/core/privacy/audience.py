"""Who a text is for, and so what of it they may have. Every way out of the store asks here."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from recalld.core.config import Settings
from recalld.core.privacy import markers
from recalld.core.privacy.settings import PrivacySettings
from recalld_protocol import limits, wire
from recalld_protocol.common import Classification
from recalld_protocol.entries import Hit
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory
from recalld_protocol.privacy import USER

PLACEHOLDER = "[withheld for privacy]"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Audience:
    """`floor` is the level of all that is not classified higher."""

    allowed: frozenset[Classification]
    local: bool = False
    floor: Classification = "normal"
    person: bool = False

    def allows(self, level: Classification) -> bool:
        return markers.strictest(self.floor, level) in self.allowed

    def admits(self, text: str, level: Classification = "normal") -> bool:
        """Whether all may go of a text that belongs to something of this `level`."""
        return self.allows(level) and all(
            self.allows(part[2]) for part in markers.spans(text, level)
        )

    def masked(self, text: str) -> str:
        """With a placeholder for each part that may not go."""
        if not markers.present(text):
            return text
        return "".join(
            "".join(text[start:stop] for start, stop, _ in run) if allowed else PLACEHOLDER
            for allowed, run in groupby(markers.spans(text), lambda part: self.allows(part[2]))
        )

    def quoted(self, text: str, level: Classification = "normal") -> str | None:
        """A supplement goes entire and with its level on it, or not at all."""
        if self.person or not self.admits(text, level):
            return text if self.person else None
        return markers.marked(text, markers.level_of(text, level))

    def hit(self, hit: Hit) -> Hit | None:
        text = self.quoted(hit.text, hit.classification)
        context = hit.context and self.masked(hit.context)
        return None if text is None else replace(hit, text=text, context=context)

    def screened(self, value: Any, depth: int = 0) -> Any:
        """Any result or JSON value, less what may not go. Lists lose whole hits and memories."""
        if depth > 2 * limits.NESTING_DEPTH_MAX:
            raise wire.too_deep()
        if isinstance(value, str):
            return self.masked(value)
        if isinstance(value, list | tuple):
            return type(value)(self.screened(each, depth + 1) for each in value if self._may(each))
        if isinstance(value, dict):
            return {
                self.masked(name): self.screened(each, depth + 1) for name, each in value.items()
            }
        if not isinstance(value, Struct):
            return value
        if not self._may(value):
            raise too_high()
        if isinstance(value, Hit):
            value = self.hit(value)
        elif isinstance(value, Memory):
            value = replace(value, content=self.quoted(value.content, value.classification))
        return replace(value, **self.screened(asdict(value), depth + 1))

    def _may(self, value: object) -> bool:
        if isinstance(value, Hit):
            return self.admits(value.text, value.classification)
        return not isinstance(value, Memory) or self.admits(value.content, value.classification)


PERSON = Audience(frozenset(markers.LEVELS), local=True, person=True)
# For text that is cut up and put together anew, where a marker could not stay with its span.
UNMARKED = Audience(frozenset({"normal"}))


def of(settings: Settings, provider: str | None) -> Audience:
    """An unknown provider counts as remote. Refuses if it may be sent nothing at all."""
    if provider == USER:
        return PERSON
    if mistake := settings.closed.get(PrivacySettings.table):
        raise Refusal(
            "privacy",
            f"Nothing is sent to a model while the privacy settings are wrong: {mistake}.",
            "Correct them, then run `recall config --reload`.",
        )
    rules, name = settings[PrivacySettings], (provider or UNKNOWN).casefold()
    local = name in map(str.casefold, rules.local_providers)
    own = {each.casefold(): levels for each, levels in rules.providers.items()}.get(name)
    listed = own if own is not None else markers.LEVELS if local else rules.remote_allowed
    # Whatever a rule says, local-only never leaves.
    allowed = frozenset(level for level in listed if local or level != "local-only")
    if rules.default_classification not in allowed:
        raise Refusal(
            "privacy",
            f"All text counts as {rules.default_classification}, which {name} may not be sent.",
            "Use a local provider, or change [privacy] in the settings.",
        )
    return Audience(allowed, local, rules.default_classification)


def too_high() -> Refusal:
    hint = "The user can read it with the `recall` command in a terminal."
    return Refusal("privacy", "It is classified above what this model may be sent.", hint)


def of_listing(settings: Settings, provider: str | None) -> Audience:
    """For a method whose result is for a model only if it names a provider."""
    return of(settings, provider) if provider else PERSON
