"""What kind of sentence a text is, as far as ranking cares."""

import re

ASKS = 1
ENDS_ASKING = 2
TELLS_WHEN = 4

_ENDING_CHARS = 200
_SCANNED_CHARS = 2000
_TIME_WORDS = frozenset(
    """
    yesterday today tonight tomorrow ago recently days weeks months years monday tuesday wednesday
    thursday friday saturday sunday january february march april june july august september
    october november december
    """.split()
)
_TIME_PHRASE = re.compile(
    r"\b(?:(?:last|next|this|past) (?:\w+ )?"
    r"(?:night|week|weekend|month|year|spring|summer|autumn|fall|winter|morning)"
    r"|last (?:mon|tues?|wed|thur?s?|fri|sat|sun)|(?:19|20)\d\d)\b"
)
_WORD = re.compile(r"[a-z]+")


def of(text: str) -> int:
    ending, start = text[-_ENDING_CHARS:].replace("？", "?"), text[:_SCANNED_CHARS].lower()
    timed = not _TIME_WORDS.isdisjoint(_WORD.findall(start)) or bool(_TIME_PHRASE.search(start))
    return ASKS * ("?" in ending) | ENDS_ASKING * ending.endswith("?") | TELLS_WHEN * timed
