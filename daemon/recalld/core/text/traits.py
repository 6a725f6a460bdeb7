"""What kind of sentence a text is, as far as ranking cares."""

import re

ASKS = 1
ENDS_ASKING = 2
TELLS_WHEN = 4
# The rest are of a passage. It is `SAID` unless it is a thought or a tool's input or output.
SAID = 8
COMMAND = 16
LEADS_IN = 32
EXPLAINS = 64
ORDERS = 128
CHANGES = 256
NAMES_CODE = 512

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
_LEAD_IN = re.compile(r"\b(?:let me|let's|i'll|i will|i'm going to|i need to)\b|:\Z")
_LEAD_IN_CHARS_MAX = 300
_CUES = {
    EXPLAINS: b"because cause caused causes causing reason why since problem issue bug fix",
    ORDERS: b"never always don shouldn should must prefer want please rather fine",
    CHANGES: b"now renamed removed replaced changed switched moved instead longer added dropped",
}
_CUE_WORDS = {trait: frozenset(words.split()) for trait, words in _CUES.items()}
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


def of_said(passage: str) -> int:
    text = passage.strip().lower().replace("’", "'")
    words = set(text.encode().translate(_LETTERS).split())
    return (
        SAID
        | sum(trait for trait, cues in _CUE_WORDS.items() if not cues.isdisjoint(words))
        | LEADS_IN * bool(len(text) <= _LEAD_IN_CHARS_MAX and _LEAD_IN.search(text))
        | NAMES_CODE * ("`" in text)
    )
