"""Automatic tags, placeholders and tag filters. Pure."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from recalld.core.config import Section
from recalld_protocol import limits, wire
from recalld_protocol.errors import Refusal
from recalld_protocol.tags import Match, TagGroup, Tags

AUTOMATIC = ("session", "parent", "cwd", "basedir", "project", "harness")


class TagSettings(Section):
    table = "tags"
    per_project = True
    constant: Tags = []
    """Added to every write from a session or folder."""


def automatic(
    *,
    session: str | None,
    parent: str | None,
    cwd: str | None,
    project: str | None,
    harness: str | None,
) -> dict[str, str]:
    """The automatic tags that apply, by name. A session that is no fork is its own parent."""
    basedir = cwd and os.path.basename(cwd.rstrip("/"))
    values = (session, parent or session, cwd, basedir, project, harness)
    return {name: f"{name}:{value}" for name, value in zip(AUTOMATIC, values, strict=True) if value}


def expand(tags: Iterable[str], known: Mapping[str, str]) -> tuple[str, ...]:
    """Replace each whole tag such as `{project}` by the automatic tag of that name."""

    def one(tag: str) -> str:
        name = tag[1:-1]
        if name not in AUTOMATIC or tag != f"{{{name}}}":
            return tag
        if name not in known:
            message = f"The tag {tag} stands for nothing in this request."
            raise Refusal("invalid_params", message, "Give a `session` or `cwd` that has one.")
        return known[name]

    return tuple(dict.fromkeys(map(one, tags)))


@dataclass(frozen=True)
class TagFilter:
    """Groups that must all hold, with their placeholders expanded.

    `redacted` has, for each of their tags that a write would redact, the tag by its stored form.
    """

    groups: tuple[TagGroup, ...]
    redacted: Mapping[str, str] = field(default_factory=dict)

    def admits(self, given: Collection[str], auto: Collection[str]) -> bool:
        held = {self.redacted.get(tag, tag) for tag in given}
        return all(_holds(group, held, set(auto)) for group in self.groups)


def make_filter(
    tags: Sequence[str] | None,
    match: Match,
    groups: Sequence[TagGroup],
    known: Mapping[str, str],
    stored_form: Callable[[str], str],
) -> TagFilter | None:
    """None if it would admit everything."""
    if _size(groups, 1) > limits.TAG_CONDITIONS_MAX:
        message = f"A tag filter may have {limits.TAG_CONDITIONS_MAX} groups in all."
        raise Refusal("limit", message, "List several tags in one group.")
    leaf = [TagGroup(tags=list(tags or ()), match=match)] if tags or match == "exact" else []
    expanded = tuple(_expanded(group, known) for group in (*leaf, *groups))
    forms = {stored_form(tag): tag for tag in _tags_in(expanded)}
    redacted = {form: tag for form, tag in forms.items() if form != tag}
    return TagFilter(expanded, redacted) if expanded else None


def _tags_in(groups: Iterable[TagGroup]) -> Iterator[str]:
    for group in groups:
        yield from group.tags or ()
        yield from _tags_in(_inner(group))


def _inner(group: TagGroup) -> Sequence[TagGroup]:
    return [group.negated] if group.negated else group.all_of or group.any_of or ()


def _size(groups: Sequence[TagGroup], depth: int) -> int:
    if groups and depth > limits.NESTING_DEPTH_MAX:
        raise wire.too_deep()
    return sum(1 + _size(_inner(each), depth + 1) for each in groups)


def _expanded(group: TagGroup, known: Mapping[str, str]) -> TagGroup:
    if group.tags is not None:
        return TagGroup(tags=list(expand(group.tags, known)), match=group.match)
    if group.negated:
        return TagGroup(negated=_expanded(group.negated, known))
    inner = [_expanded(each, known) for each in group.all_of or group.any_of or ()]
    return TagGroup(all_of=inner) if group.all_of is not None else TagGroup(any_of=inner)


def _holds(group: TagGroup, given: set[str], auto: set[str]) -> bool:
    if group.negated:
        return not _holds(group.negated, given, auto)
    if group.all_of is not None:
        return all(_holds(each, given, auto) for each in group.all_of)
    if group.any_of is not None:
        return any(_holds(each, given, auto) for each in group.any_of)
    wanted, held = set(group.tags or ()), given | auto
    if group.match == "exact":
        # Nobody could list every automatic tag, so those count only where they are asked for.
        return given | (auto & wanted) == wanted
    if not wanted:
        return True
    if not held:
        return not group.match.endswith("_strict")
    return bool(wanted & held) if group.match.startswith("any") else wanted <= held
