"""The tags by which machines agree on whose a document is, its project and its level. Pure.

A project's id means nothing elsewhere. Clones of one remote are one project whatever their
folders are called. Where either side has no remote, or has named the project, the name decides.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from recalld.core import tags
from recalld.core.privacy import markers
from recalld.features.bank.settings import BankSettings
from recalld.features.observations.settings import Preset
from recalld_protocol.common import Classification
from recalld_protocol.errors import Refusal
from recalld_protocol.tags import TagGroup

OURS = "recalld:"
_GLOBAL = f"{OURS}global"
_HAS_ORIGIN = f"{OURS}has-origin"
_PROJECT = "project:"


@dataclass(frozen=True)
class Place:
    """A project's name, and the hash of its git remote."""

    name: str | None = None
    origin: str | None = None
    is_global: bool = False

    @property
    def tags(self) -> list[str]:
        named = [f"{_PROJECT}{self.name}"] if self.name else []
        cloned = [f"{OURS}origin:{self.origin}", _HAS_ORIGIN] if self.origin else []
        return [_GLOBAL] if self.is_global else [*named, *cloned]

    def reach(self) -> TagGroup:
        """What a request from here may see. Other clients' untagged memories count as global."""
        seen = [TagGroup(tags=[_GLOBAL], match="any")]
        if self.name and self.origin:
            name, origin, _ = self.tags
            without_origin = TagGroup(negated=TagGroup(tags=[_HAS_ORIGIN]))
            seen += [
                TagGroup(tags=[origin]),
                TagGroup(all_of=[TagGroup(tags=[name]), without_origin]),
            ]
        elif self.name:
            seen.append(TagGroup(tags=self.tags))
        return TagGroup(any_of=seen)


def store_tag(store: str) -> str:
    return f"{OURS}store:{store}"


def level_tags(level: Classification) -> list[str]:
    return [] if level == "normal" else [f"{OURS}level:{level}"]


def level_in(held: Collection[str]) -> Classification:
    return markers.strictest(*(each for each in markers.LEVELS if set(level_tags(each)) & {*held}))


def value_in(held: Collection[str], name: str) -> str | None:
    prefix = f"{name}:"
    return next((tag.removeprefix(prefix) for tag in held if tag.startswith(prefix)), None)


def descriptive(held: Sequence[str], settings: BankSettings) -> list[str]:
    """An item's own tags, less those that are stripped or could pass for its place."""
    dropped = (
        OURS,
        _PROJECT,
        *(f"{name}:" for name in ("cwd", "basedir") if name in settings.strip),
    )
    return [tag for tag in held if not tag.startswith(dropped)]


def scopes(
    settings: BankSettings, place: Place, held: Sequence[str], level: Classification
) -> Preset | list[list[str]]:
    """An observation carries only its scope's tags, so a level has to be part of every scope."""
    chosen = settings.observation_scopes
    if isinstance(chosen, str):
        return chosen if level == "normal" else "combined"
    known = {name: f"{name}:{value}" for name in tags.AUTOMATIC if (value := value_in(held, name))}
    expanded = (_expanded(scope, place, known) for scope in chosen)
    return [[*each, *level_tags(level)] for each in expanded if each is not None] or "combined"


def _expanded(scope: Sequence[str], place: Place, known: Mapping[str, str]) -> list[str] | None:
    """None if a placeholder stands for nothing here."""
    located = place.tags if "{project}" in scope else []
    if "{project}" in scope and not located:
        return None
    with suppress(Refusal):
        return [*tags.expand((tag for tag in scope if tag != "{project}"), known), *located]
    return None
