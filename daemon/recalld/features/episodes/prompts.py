"""What the user typed of a prompt, and whether that starts a task. Pure."""

import re
import zlib
from collections.abc import Iterator
from enum import Enum

from recalld.features.episodes import excerpts, topics

_ELEMENT = re.compile(r"<([a-z]+[_-][\w-]{1,60})(?: [^<>]{0,300})?>")
_NOTIFICATION = re.compile(r"\s*<[\w-]*notification>")
_PLAN_OPENING = re.compile(r"(?:please )?implement (?:the following|this) plan:?\s*", re.IGNORECASE)
_PLAN_CLOSING = "\nIf you need specific details from before"
_REPLY = re.compile(
    r"(?:y(?:es|eah?|ep|up|a)|no(?:pe)?|nah?|ok(?:ay)?|sure|great|cool|nice|good|perfect|thanks|hm+"
    r"|ah+|oh|right|but|and|also|so|then|wait|actually|sorry|continue|still|same|i meant?|that|it"
    r"|why did|did you|you|what about|how about|do (?:it|that|both)|\d+"
    r"|(?:re)?run|commit|push|rebase)\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:it|that|this|those|these|them|both|again|instead|too|still)\b", re.IGNORECASE
)
_LETTERS = re.compile(r"[^\W\d_]+")
_JUDGED_CHARS = 2000
_OPENING_WORDS = 12
# With this many topic words, a prompt stands alone however it begins.
_REPLY_TOPICS_MAX = 12
_POINTING_TOPICS_MAX = 5
_SHAPED_CHARS = 4000
_SHAPE_WORDS_MIN = 4


class Kind(Enum):
    """`EMPTY` is assent or housekeeping. A `REPLY` leans on the turn before it, or is a chore."""

    EMPTY = 0
    REPLY = 1
    TASK = 2


def typed(prompt: str) -> str:
    """Without the elements in which harnesses and wrappers speak, and a plan's boilerplate."""
    if _NOTIFICATION.match(prompt):
        return ""
    kept, position, unclosed = [], 0, set()
    for opening in _ELEMENT.finditer(prompt):
        if opening.start() < position or opening[1] in unclosed:
            continue
        if (end := prompt.find(closing := f"</{opening[1]}>", opening.end())) < 0:
            unclosed.add(opening[1])
        else:
            kept.append(prompt[position : opening.start()])
            position = end + len(closing)
    text = "".join((*kept, prompt[position:])).strip()
    plan = _PLAN_OPENING.match(text)
    return text[plan.end() if plan else 0 :].partition(_PLAN_CLOSING)[0].strip()


def kind(text: str) -> Kind:
    size = len(topics.of(text[:_JUDGED_CHARS]))
    if size < 2:
        return Kind.EMPTY
    opening = " ".join(text[:_JUDGED_CHARS].split()[:_OPENING_WORDS])
    if _REPLY.match(text) and size < _REPLY_TOPICS_MAX:
        return Kind.REPLY
    return Kind.REPLY if _POINTS_BACK.search(opening) and size < _POINTING_TOPICS_MAX else Kind.TASK


def shapes(text: str) -> Iterator[tuple[str, int | None]]:
    """Each sentence with a checksum that ignores case and numbers. A short one has none."""
    for line in text[:_SHAPED_CHARS].splitlines():
        for sentence in excerpts.split(line):
            words = _LETTERS.findall(sentence.lower())
            long = len(words) >= _SHAPE_WORDS_MIN
            yield sentence, zlib.crc32(" ".join(words).encode()) if long else None
