"""Which of two machines' changes to a memory stands. Pure.

Each group of fields has the stamp of its last change, and the higher stamp wins. A stamp's clock is
above every clock that the memory has seen, so a change beats all that its writer knew, whatever
the machine's time says. Classifications that did not know of each other all stay, and the
strictest counts.
"""

from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.store.erasure import BLANK
from recalld_protocol.common import Classification
from recalld_protocol.memory import Memory

# A rule is one line, so the kind goes with the text.
GROUPS = {
    "text": ("content", "kind", "key", "source"),
    "status": ("status", "superseded_by"),
    "place": ("scope", "project", "folder", "session", "entry", "auto_tags"),
    "tags": ("tags",),
    "priority": ("priority",),
}
_BLANKED = ("text", "tags")

# By origin, the clock of its latest change that is known.
Seen = dict[str, int]


class Mark(NamedTuple):
    """A stamp: microseconds of a hybrid clock, and the origin that breaks a tie."""

    clock: int = 0
    origin: str = ""

    def is_in(self, seen: Seen) -> bool:
        return self.clock <= seen.get(self.origin, 0)


class Stamps(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A group without a stamp loses to any other. `born` is the memory's first stamp."""

    clock: int = 0
    born: Mark | None = None
    groups: dict[str, Mark] = {}
    texts_seen: Seen = {}
    levels: tuple[tuple[Mark, Classification], ...] = ()
    levels_seen: Seen = {}

    @property
    def level(self) -> Classification:
        return markers.strictest(*(level for _, level in self.levels))

    def of(self, group: str) -> Mark:
        return self.groups.get(group, Mark())

    def level_only(self) -> "Stamps":
        return Stamps(clock=self.clock, levels=self.levels, levels_seen=self.levels_seen)

    def blanked(self, *, unplaced: bool) -> "Stamps":
        gone = (*_BLANKED, "place") if unplaced else _BLANKED
        return replace(self, groups={g: m for g, m in self.groups.items() if g not in gone})


def fields(memory: Memory, *groups: str) -> dict[str, Any]:
    return {name: getattr(memory, name) for group in groups for name in GROUPS[group]}


def after_edit(stamps: Stamps, old: Memory | None, new: Memory, at: int, origin: str) -> Stamps:
    changed = {g for g in GROUPS if not old or fields(old, g) != fields(new, g)}
    if new.content == BLANK:
        # What stands in for an erased text must lose to its replacement.
        changed -= {"text"} if old else set(_BLANKED)
        if new.scope != "global" and not new.project:
            changed.discard("place")
    mark = Mark(max(at, stamps.clock + 1), origin)
    # A new text was written for the level that it has, which no concurrent change may lower.
    if not old or "text" in changed or old.classification != new.classification:
        level = new.classification if old else markers.strictest(stamps.level, new.classification)
        stamps = classified(stamps, level, mark)
    return replace(
        stamps,
        clock=mark.clock,
        born=stamps.born or mark,
        groups=stamps.groups | dict.fromkeys(sorted(changed), mark),
        texts_seen=stamps.texts_seen | ({origin: mark.clock} if "text" in changed else {}),
    )


def classified(stamps: Stamps, level: Classification, mark: Mark) -> Stamps:
    seen = stamps.levels_seen | {mark.origin: mark.clock}
    return replace(stamps, clock=mark.clock, levels=((mark, level),), levels_seen=seen)


def merged(ours: Stamps, theirs: Stamps) -> Stamps:
    levels = {
        each
        for one, other in ((ours, theirs), (theirs, ours))
        for each in one.levels
        if each in other.levels or not each[0].is_in(other.levels_seen)
    }
    return Stamps(
        clock=max(ours.clock, theirs.clock),
        born=min(filter(None, (ours.born, theirs.born)), default=None),
        groups={g: max(ours.of(g), theirs.of(g)) for g in sorted({*ours.groups, *theirs.groups})},
        texts_seen=_both(ours.texts_seen, theirs.texts_seen),
        levels=tuple(sorted(levels)),
        levels_seen=_both(ours.levels_seen, theirs.levels_seen),
    )


def won_by(theirs: Stamps, ours: Stamps) -> list[str]:
    return [group for group in GROUPS if theirs.of(group) > ours.of(group)]


def texts_are_concurrent(ours: Stamps, theirs: Stamps) -> bool:
    return not (
        ours.of("text").is_in(theirs.texts_seen) or theirs.of("text").is_in(ours.texts_seen)
    )


def _both(one: Seen, other: Seen) -> Seen:
    return {each: max(one.get(each, 0), other.get(each, 0)) for each in sorted({*one, *other})}
