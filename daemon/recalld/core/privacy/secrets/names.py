"""Which names tell of a secret, and what a value beside each must look like."""

import re
from functools import lru_cache
from typing import NamedTuple

from recalld.core.privacy.secrets.values import Grade

CHARS_MAX = 80
# An RE2 pattern for the places worth reading a name at.
STEMS = (
    r"(?:(?i:pass(?:word|wd|phrase|code)s?|secrets?|token|keys?|credentials?|creds|pwd?|psk"
    r"|authorization|bearer|sessid|pepper|salt|[_-]pat|[_-]pass|(?:require|store|key)pass))[^a-z]"
    r"""|(?:(?i:auth|signature)|[Pp]ass|sessionid)\\*["']?[ \t]*[:=(>]|PASS=|AUTH """
)


class Marking(NamedTuple):
    """The least grade that makes a value a secret."""

    assigned: Grade  # It is a literal given to the name.
    adjacent: Grade  # It follows the name.
    nearby: Grade | None  # It comes a few words later.


_PASSWORD = Marking(Grade.WORDS, Grade.MIXED, Grade.COMPLEX)
_SECRET = Marking(Grade.WORDS, Grade.COMPLEX, Grade.HEX)
_TOKEN = Marking(Grade.MIXED, Grade.COMPLEX, Grade.HEX)
_KEY = Marking(Grade.HEX, Grade.HEX, None)
_VAGUE = Marking(Grade.RANDOM, Grade.RANDOM, None)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDINGS = (
    (
        re.compile(
            r"pass(?:word|wd|phrase|code)s?$|^(?:require|store|key|ssh|db|root|bind)(?:pass|pwd?)$"
        ),
        _PASSWORD,
    ),
    (re.compile(r"secret$"), _SECRET),
    (re.compile(r"token$|^(?:pass|pwd?|psk|credentials?|creds|auth|bearer)$"), _TOKEN),
    (re.compile(r"(?:api|access|secret|private|auth|app|license|shared|master)keys?$"), _TOKEN),
    (
        re.compile(
            r"^(?:keys?|secrets|authorization|cookie|pepper|pat)$|^(?:j|php|asp)sess(?:ion)?id$"
        ),
        _KEY,
    ),
    (re.compile(r"^(?:salt|signature|sessionid)$"), _VAGUE),
)
# These before `key` make it a secret one.
QUALIFIERS = frozenset(
    """access account admin api app application auth client consumer crypto deploy enc encryption
    hmac jwt licence license master priv private secret server service session shared signing
    subscription webhook write""".split()
)
# These before `key` or `token` make it something else.
_PUBLIC = frozenset(
    """cache cancellation continuation dedup dedupe first foreign host idempotency index lookup
    map max next object page pagination partition primary pub public publishable row second sort
    sorting storage two unique""".split()
)
# These after a telling word leave the meaning as it is.
_NEUTRAL = frozenset(
    """again b backup base bytes confirm confirmation current data default dev development encoded
    hex input literal live local new old plain plaintext primary prod production raw secondary
    stage staging str string test text v val value""".split()
)
# These after a telling word name a fact about the secret.
_ABOUT = frozenset(
    """algorithm arn at checksum count digest dir endpoint env error expiry field file fingerprint
    hash header id ids label len length limit max method min mode name path policy prefix prompt
    provider ref sha size ttl type uri url usage user username uuid version""".split()
)


@lru_cache(maxsize=4096)
def read(name: str) -> Marking | None:
    words = [word.lower() for word in _WORD.findall(name)]
    for index in reversed(range(len(words))):
        for ending, marking in _ENDINGS:
            if ending.search(words[index]):
                before = words[index - 1] if index else ""
                qualified = _qualified(marking, before, words[index], shouted=name.isupper())
                return _with_suffix(qualified, words[index + 1 :])
    return None


def _qualified(marking: Marking, before: str, word: str, *, shouted: bool) -> Marking | None:
    if before in _PUBLIC and marking is not _PASSWORD:
        return None
    if word in ("key", "keys"):
        if before in QUALIFIERS:
            return _TOKEN
        if shouted and before:
            return Marking(Grade.COMPLEX, Grade.HEX, Grade.RANDOM)
    if word == "auth" and not before:
        return _KEY
    if word in ("pass", "pw", "pwd") and before and shouted:
        return _PASSWORD
    return marking


def _with_suffix(marking: Marking | None, suffix: list[str]) -> Marking | None:
    if marking is None or _NEUTRAL.issuperset(suffix):
        return marking
    if not _ABOUT.isdisjoint(suffix):
        return None
    if marking.nearby is None:
        return _VAGUE
    return Marking(Grade.COMPLEX, Grade.RANDOM, None)
