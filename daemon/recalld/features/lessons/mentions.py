"""One occurrence of something that may be worth keeping, and what it is about. Pure."""

import hashlib
import re

import msgspec
from msgspec import Struct

from recalld.core.text import terms
from recalld.core.text.stems import stem
from recalld.core.text.stopwords import STOPWORDS
from recalld_protocol.lessons import ID_PREFIX, LessonKind

Words = frozenset[str]

_LIGHT = """
    always never remember future forward going now also again still maybe really super quick quickly
    let lets make sure want need like prefer use using give put get go keep try take look ok okay
    yes yeah yep pls thanks ever every time whenever here well stop avoid instead rather dont way
    thing things stuff bit little few create add write next repo repository project codebase
"""
_EMPTY = STOPWORDS | frozenset(_LIGHT.split())
_CLAUSE_END = re.compile(r"[,;:()]| [-–—] |\b(?:but|(?:don'?t|do not) forget)\b")
_DENIAL = re.compile(r"n't\b|\b(?:dont|not|no|never|avoid|stop|instead of|rather than|over)\b")
_DENIED = "-"


class Mention(Struct, frozen=True, array_like=True):
    """`text` is what would be kept, and `quote` its evidence. `place` is within its entry.

    Mentions with much the same `words` are of one lesson, which is proposed once it has come up in
    `sessions_min` sessions. `weight` is how surely it holds beyond its task.
    """

    place: int
    kind: LessonKind
    text: str
    quote: str
    words: Words
    sessions_min: int
    weight: float


encode = msgspec.json.Encoder(order="deterministic").encode
decode = msgspec.json.Decoder(Mention).decode


def id_of(key: str, mention: Mention) -> str:
    """From the key of its entry and no text, since it may outlast a purge."""
    return ID_PREFIX + hashlib.sha256(f"{key} {mention.place}".encode()).hexdigest()[:12]


def words_of(text: str) -> Words:
    """The stems that carry its meaning. Those that it denies are marked, so opposites differ."""
    found = set[str]()
    for clause in _CLAUSE_END.split(terms.fold(text)):
        wanted, *denied = _DENIAL.split(clause, maxsplit=1)
        found.update(_stems(wanted), (_DENIED + word for word in _stems("".join(denied))))
    return frozenset(found)


def opposite(words: Words) -> Words:
    return frozenset(word[1:] if word[0] == _DENIED else _DENIED + word for word in words)


def alike(one: Words, other: Words) -> bool:
    """One says what the other does and little more, or both are long and differ little."""
    shared, joint = len(one & other), len(one | other)
    if shared == min(len(one), len(other)):
        return 2 * shared >= joint > 0
    return shared >= 3 and 3 * shared >= 2 * joint


def _stems(text: str) -> list[str]:
    return [
        "pr" if word == "prs" else stem(word) for word in terms.words(text) if word not in _EMPTY
    ]
