"""From the mentions of one subject to its observations. Pure."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, islice

import msgspec

from recalld.core import tags
from recalld.core.privacy import markers
from recalld.core.store import sql
from recalld.features.observations import statements
from recalld.features.observations.events import EntrySource, Observed
from recalld.features.observations.settings import SCOPES_MAX, Scopes
from recalld.features.observations.statements import Statement
from recalld.features.sessions import description
from recalld.features.sessions.events import Described
from recalld_protocol.common import Classification
from recalld_protocol.observations import ID_PREFIX, Earlier

SOURCES_MAX = 20
EARLIER_MAX = 10
_THREADS_COMPARED = 50
# The same name may stand for two projects, so a scope with such a tag has the project's id too.
_CONFINING = ("project", "cwd", "session", "parent")


@dataclass(frozen=True)
class Scope:
    tags: tuple[str, ...]
    project: str | None = None


@dataclass(frozen=True)
class Mention:
    """A sentence of an entry, or a fact that was distilled from several. `place` is within it.

    Mentions with one `value` agree. Most are only counted, so their words are read on demand.
    """

    value: int
    level: Classification
    at: int
    place: int
    sources: tuple[EntrySource, ...]
    read: Callable[[], Statement]
    fact: Observed | None = None


@dataclass
class _Thread:
    """Runs of agreeing mentions, each of which contradicts the one before."""

    runs: list[list[Mention]] = field(default_factory=list)


def scopes_of(about: Described, wanted: Scopes) -> list[Scope]:
    automatic, project = description.automatic_tags(about), description.project_of(about) or ""
    if not isinstance(wanted, str):
        # Sessions without a folder form a project of their own, which has no tag.
        known = {**dict.fromkeys(tags.AUTOMATIC, ""), **automatic}
        confining = {f"{{{name}}}" for name in _CONFINING}
        return [
            Scope(
                tuple(sorted(filter(None, tags.expand(scope, known)))),
                project if confining.intersection(scope) else None,
            )
            for scope in wanted
        ]
    held = sorted({*about.tags, *description.all_automatic_tags(about)})
    sizes = {
        "combined": [len(held)],
        "shared": [0],
        "per_tag": [1],
        "all_combinations": range(1, len(held) + 1),
    }[wanted]
    groups = islice(chain.from_iterable(combinations(held, size) for size in sizes), SCOPES_MAX)
    own = {automatic.get(name) for name in _CONFINING}
    return [Scope(group, project if own.intersection(group) else None) for group in groups]


def consolidated(scope: Scope, mentions: Sequence[Mention], min_support: int) -> Iterator[Observed]:
    """`mentions` are in time order. Every text that comes out is one of theirs, word for word."""
    if max(Counter(each.value for each in mentions).values()) < min_support:
        return
    for thread in _threads(mentions):
        if max(map(len, thread.runs)) < min_support:
            continue
        *before, run = thread.runs[-EARLIER_MAX - 1 :]
        first, latest, ends = thread.runs[0][0], run[-1], [each[-1] for each in reversed(before)]
        named = run[: -SOURCES_MAX - 1 : -1]
        levels = {each.level for run in thread.runs for each in run}
        yield Observed(
            id=id_of(scope.tags, scope.project, first.sources[-1].key, first.place),
            kind="observation",
            text=latest.read().text,
            at=sql.moment(latest.at),
            support=len(run),
            sources=tuple(source for each in named for source in each.sources),
            earlier=tuple(Earlier(text=each.read().text, at=sql.moment(each.at)) for each in ends),
            former=tuple(source for each in ends for source in each.sources),
            tags=scope.tags,
            confined=scope.project is not None,
            classification=markers.strictest(*levels),
            model=latest.fact.model if latest.fact else None,
            jobs=tuple(sorted({job for m in (*named, *ends) if m.fact for job in m.fact.jobs})),
        )


def id_of(*identity: object) -> str:
    """Made of identities alone, since it may outlast a purge of the text."""
    return ID_PREFIX + hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]


def _threads(mentions: Sequence[Mention]) -> list[_Thread]:
    threads: list[_Thread] = []
    current: dict[int, _Thread] = {}
    counted: set[tuple[int, str]] = set()
    for mention in mentions:
        # Neither a fork's copy nor a fact that was distilled from it is further support.
        marks = {(mention.value, source.key) for source in mention.sources}
        if marks & counted:
            continue
        counted |= marks
        if thread := current.pop(mention.value, None):
            thread.runs[-1].append(mention)
        else:
            thread = _contradicted(current, mention) or _Thread()
            threads += [thread] * (not thread.runs)
            thread.runs.append([mention])
        current[mention.value] = thread
    return threads


def _contradicted(current: dict[int, _Thread], mention: Mention) -> _Thread | None:
    """Take out the thread that was last added to, of those that the mention contradicts."""
    for value, thread in islice(reversed(current.items()), _THREADS_COMPARED):
        if statements.contradicts(mention.read().claim, thread.runs[-1][-1].read().claim):
            return current.pop(value)
    return None
