"""How much a value looks like a secret, whatever stands around it."""

import re
from enum import IntEnum


class Grade(IntEnum):
    HARMLESS = 0
    WORDS = 1  # Only a password could be this: `swordfish`.
    MIXED = 2  # Letters with digits or symbols: `hunter2`.
    COMPLEX = 3  # Three kinds of character, as password rules demand.
    HEX = 4  # Random, but hashes and UUIDs look the same.
    RANDOM = 5


# A longer value is judged by its beginning.
_JUDGED_CHARS_MAX = 200
_ENCODED_CHARS_MIN = 16
_WORD_SHARE_OF_RANDOM_MAX = 0.55

_REFERENCE = re.compile(
    r"\$(?:[A-Z_][A-Z\d_]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)(?:$|[\s/:.\\])|.*(?:[$#]\{|\$\(|\{\{)"
    r"|\$env:|%\w+%$|%[-+#\d.]*[a-z]\b|%\(|<.*>$|\{.*\}$|\[.*\]$|__\w+__$|[@:][a-z_]+$"
    r"|.*(?:\[redacted\]|REDACTED|\.\.\.|…|\*\*\*|•••|[xX]{5}|\{[a-z_.]+[(!}])"
    r"|\+[A-Za-z_.]+\+$|(?i:.*(?:abcdefghij|0123456789abcdef))"
)
_LOCATION = re.compile(
    r"(?:~|\.\.?)?/[\w.@-]|[A-Za-z]:\\|.*(?:://|\.[a-z]{2,4}(?:/|:\d+:))|[a-z.:-]+:\d{2,5}\b|arn:"
    r"|[\w.@-]+(?:/[\w.@*-]+)+/?(?::\d+)*$"
    r"|[\w.+@-]+\.(?:[a-z]{1,4}|jsonl|local)(?:[:-]\d+)*$|[\w-]+/$"
    r"|[a-z]+(?:\.[a-z]\w*){2,}$"
)
_QUANTITY = re.compile(
    r"[-+~^<>=]*v?\d+(?:[.,:_/-]\d+)+\S{0,14}$|[-+~]?\d+[a-zA-Z%]{1,3}$|0[xob][\da-fA-F_]{1,8}$"
    r"|#[\da-fA-F]{6}$|\d{4}-\d\d-\d\d[T_ ]\d|\d+-[a-z]+$"
    r"|(?i:(?:sha|md|aes|rsa|[hre]s|ed|utf|base|u?int|float|oauth|x)-?\d+(?:-\w+)*)$"
)
_CODE = re.compile(
    r"[&*!@]*[A-Za-z_$][\w$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)*(?:[(\[<{].*|\\)$"
    r"|[&*!]*[A-Za-z_$][A-Za-z\d_$]*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*[A-Za-z_]\d?)+[!?]?$"
    r"|[&*!][A-Za-z_]+$|--?[a-z][a-z-]*$|[a-z_]+=$|[a-z]+(?:_[a-z]+)+$|\w+\)\.|\+[a-z]\w*$"
    r"|\w*(?:Key|Auth|Token|Secret|Password|Credential)[A-Za-z]*$"
)
_REGEX = re.compile(r"\[\^|a-z|A-Z|0-9\]|\\[sdw][*+{]|\.[*+]\??(?:$|[a-z]{3})|\w{3}\|(?:\w{3}|$)")
_HEX = re.compile(r"(?:0x)?(?:[\da-f]{20,}|[\dA-F]{20,})|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}")
_LABELLED_HASH = re.compile(
    r"sha\d+[:-]|\w{1,8}:[\da-f]{32,}$|(?:[A-Za-z\d.]{1,12}-){3,}[\da-f]{12,}(?:-|$)"
)
_NAME = re.compile(
    r"(?:Private|Public)Key|(?:Token|Secret|Password)$|^[A-Za-z]+\.[A-Za-z_.]+$|^[a-z]+_[a-z_]+$"
)
_ENCODED = re.compile(r"[A-Za-z\d+/]{16,}={0,2}|[\w.~%:|+-]{16,}={0,2}", re.ASCII)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_UNSPEAKABLE = re.compile(
    r"^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouysz]|^x|[^aeioun]x|[^dbn]j"
)
_SYMBOL = re.compile(r"[!@#$%^&*+?~=]")
_SETTING = re.compile(r"[A-Za-z_-]+=\W*[A-Za-z]+\W*$|[A-Z]+(?:_[A-Z]+)+=")
_PROSE = re.compile(r"[,.:;!?)] |^\s|\s$|[\n(){}<>=|]|\s-|(?:\S+\s+){6}")
_STAND_INS = frozenset(
    """a abc access admin an api app auth bad bar basic bearer change changeme client correct
    credential credentials db def default dummy empty env example expired explicit fake foo from
    goes here hidden invalid key me mock my mypassword mysecret mytoken new not old other pass
    passphrase passwd password pat placeholder pw pwd real redacted refresh replace sample secret
    secrets set some source stored target test testpass the todo tok token tokens unused user
    valid value wrong xxx xyz your""".split()
)
_SELF_NAMED = re.compile(
    r"[A-Z]*(?:SECRET|TOKEN|PASSWORD)\d*$|(?:[a-z]+[_-])+(?:secret|token|password|key)(?:[_-]?\d)?$"
)
_DECLARED_FAKE = frozenset("dummy example fake mock placeholder sample test your".split())
_KEYWORDS = frozenset(
    """any await bool boolean bytes error false include none null number omit optional required
    str string text true undefined unknown varchar void""".split()
)


def grade(value: str, *, literal: bool) -> Grade:
    """`literal` says that the value is known to be data, as in quotes, and so is not code."""
    value = value[:_JUDGED_CHARS_MAX]
    if len(value) < 4 or _REFERENCE.match(value):
        return Grade.HARMLESS
    if _HEX.fullmatch(value):
        return Grade.HEX if len(set(value)) > 4 else Grade.HARMLESS
    pieces = _PIECE.findall(value)
    if _ENCODED.fullmatch(value) and not _NAME.search(value) and _is_random(value, pieces):
        return Grade.COMPLEX if _LABELLED_HASH.match(value) else Grade.RANDOM
    if _LOCATION.match(value) or _QUANTITY.match(value) or _REGEX.search(value):
        return Grade.HARMLESS
    if not literal and _CODE.match(value):
        return Grade.HARMLESS
    return _as_password(value, [piece.lower() for piece in pieces])


def reaches(least: Grade, value: str, *, literal: bool) -> bool:
    """Whether it has that grade at least. Most values are plain words, which need no grading."""
    if least > Grade.WORDS and len(value) < _ENCODED_CHARS_MIN and value.isalpha():
        return False
    return least <= grade(value, literal=literal)


def _is_random(value: str, pieces: list[str]) -> bool:
    """Names and paths are mostly made of words that could be spoken."""
    runs = re.split(r"[_.:-]", value)
    letters = sum(map(len, pieces))
    in_words = sum(
        len(piece)
        for piece in pieces
        if len(piece) > 2
        and (piece in runs or len(piece) > 5 or not piece.isupper())
        and not _UNSPEAKABLE.search(piece.lower())
    )
    is_long = max(map(len, runs)) >= 10 and letters > 4
    return is_long and in_words < _WORD_SHARE_OF_RANDOM_MAX * letters


def _is_stand_in(value: str, words: list[str]) -> bool:
    """Whether the value says itself that it is no secret, as `test-token` and `YOUR_KEY` do."""
    if _STAND_INS.issuperset(words):
        return not (len(words) == 1 and len(value) > 7 and value[-1].isdigit())
    return (
        (len(words) > 1 and not _DECLARED_FAKE.isdisjoint(words))
        or bool(_SELF_NAMED.match(value))
        or ("1234" in value and max(map(len, words)) <= 3)
        or value.lower() in _KEYWORDS
        or (value.isupper() and "_" in value)
    )


def _as_password(value: str, words: list[str]) -> Grade:
    if not words:
        return Grade.WORDS if value.isdigit() and len(value) > 5 else Grade.HARMLESS
    has_digit = any(map(str.isdigit, value))
    has_symbol = bool(_SYMBOL.search(value.rstrip("!?") if not has_digit else value))
    cases = (value != value.lower()) + (value != value.upper())
    # People do meet password rules with the likes of a capital, `admin` and a digit.
    meets_rules = has_digit and (has_symbol or cases == 2)
    if not meets_rules and _is_stand_in(value, words):
        return Grade.HARMLESS
    if len(value.split()) > 1 or value != value.strip():
        is_prose = _PROSE.search(value) or not _STAND_INS.isdisjoint(set(words) - {"correct", "my"})
        return Grade.HARMLESS if is_prose else Grade.WORDS
    if len(value) < 6 or _SETTING.match(value) or not (has_digit or has_symbol):
        return Grade.WORDS
    is_complex = len(value) >= 8 and has_digit and cases + has_symbol >= 2
    return Grade.COMPLEX if is_complex else Grade.MIXED
