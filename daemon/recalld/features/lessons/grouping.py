"""From the mentions of one project to its lessons. Pure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from recalld.features.lessons import mentions
from recalld.features.lessons.mentions import Mention, Words


@dataclass(frozen=True)
class Said:
    """A mention in the entry with this number. Unless it `stands`, it is no evidence."""

    mention: Mention
    id: str
    session: str
    entry: int
    at: int
    stands: bool = True


@dataclass(frozen=True)
class Group:
    """The mentions of one lesson, in time order."""

    members: Sequence[Said]

    @property
    def id(self) -> str:
        return self.members[0].id

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(each.id for each in self.members)

    @cached_property
    def evidence(self) -> list[Said]:
        """The firmest that stands of each session, latest first."""
        standing = (each for each in self.members if each.stands)
        firmest = {each.session: each for each in sorted(standing, key=lambda s: s.mention.weight)}
        return sorted(firmest.values(), key=lambda each: (-each.at, each.id))

    @cached_property
    def lead(self) -> Said:
        """The one whose wording is proposed: the firmest, then the most usual."""
        usual = Counter(each.mention.words for each in self.evidence)

        def rank(said: Said) -> tuple[float, ...]:
            mention = said.mention
            return mention.weight, usual[mention.words], -len(mention.text), said.at

        return max(self.evidence, key=rank)

    @property
    def is_proposed(self) -> bool:
        found = [each.mention for each in self.evidence]
        # A request that is repeated word for word, once, is mostly a session that was begun anew.
        resent = len({each.quote for each in found}) == 1
        return any(
            len(found) >= each.sessions_min + (resent and each.weight <= 1) for each in found
        )

    @property
    def score(self) -> float:
        return self.lead.mention.weight + math.log2(len(self.evidence))


class Shelf:
    """Sets of words, for finding those that are alike without comparing all."""

    def __init__(self, known: Iterable[Words] = ()) -> None:
        self._having: defaultdict[str, list[Words]] = defaultdict(list)
        for words in known:
            self.add(words)

    def add(self, words: Words) -> None:
        for word in words:
            self._having[word].append(words)

    def like(self, words: Words) -> Iterator[Words]:
        near = (each for word in sorted(words) for each in self._having.get(word, ()))
        return (each for each in near if mentions.alike(each, words))

    def covers(self, words: Words) -> bool:
        return any(words <= each or len(each) > 2 for each in self.like(words))


def groups(said: Iterable[Said]) -> list[Group]:
    """The most usual wordings found the groups, and the others join the first that is alike."""
    worded: defaultdict[Words, list[Said]] = defaultdict(list)
    for each in said:
        worded[each.mention.words].append(each)
    founders, joined = Shelf(), defaultdict[Words, list[Said]](list)
    for words in sorted(worded, key=lambda each: (-len(worded[each]), len(each), sorted(each))):
        if not (founder := next(founders.like(words), None)):
            founders.add(founder := words)
        joined[founder] += worded[words]
    return [
        Group(sorted(members, key=lambda each: (each.at, each.id))) for members in joined.values()
    ]


def proposed(found: Sequence[Group]) -> list[Group]:
    """Those with enough evidence, unless the user has since said the opposite."""
    firm = [each for each in found if each.is_proposed]
    latest = {each.lead.mention.words: each.evidence[0].at for each in firm}
    shelf = Shelf(latest)

    def is_reversed(group: Group) -> bool:
        opposed = shelf.like(mentions.opposite(group.lead.mention.words))
        return any(latest[words] > group.evidence[0].at for words in opposed)

    return [each for each in firm if not is_reversed(each)]
