"""What kind of sentence a text is, as far as ranking cares."""

import re

ASKS = 1
ENDS_ASKING = 2
TELLS_WHEN = 4

_ENDING_CHARS = 200
_SCANNED_CHARS = 2000
_TIME_WORDS = frozenset(
    b"""
    yesterday today tonight tomorrow ago recently days weeks months years monday tuesday wednesday
    thursday friday saturday sunday january february march april june july august september
    october november december
    """.split()
)
_TIME_PHRASE = re.compile(
    r"\b(?:(?:last|next|this|past) (?:\w+ )?"
    r"(?:night|week|weekend|month|year|spring|summer|autumn|fall|winter|morning)"
    r"|last (?:mon|tues?|wed|thur?s?|fri|sat|sun))\b"
)
# A phrase needs one of these, and most texts have none.
_PHRASE_WORDS = frozenset(
    b"""
    night week weekend month year spring summer autumn fall winter morning mon tue tues wed thu thur
    thurs thus fri sat sun
    """.split()
)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_LETTERS = bytes(c if ord("a") <= c <= ord("z") else ord(" ") for c in range(256))


def of(text: str) -> int:
    ending, start = text[-_ENDING_CHARS:].replace("？", "?"), text[:_SCANNED_CHARS].lower()
    words = set(start.encode().translate(_LETTERS).split())
    timed = bool(
        words & _TIME_WORDS
        or (words & _PHRASE_WORDS and _TIME_PHRASE.search(start))
        or (("19" in start or "20" in start) and _YEAR.search(start))
    )
    return ASKS * ("?" in ending) | ENDS_ASKING * ending.endswith("?") | TELLS_WHEN * timed
