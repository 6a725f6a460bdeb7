"""Telling what someone states from what they paste, ask, or say in passing. Pure."""

import re

from recalld.core.text import sentences, terms
from recalld.core.text.stopwords import STOPWORDS

CHARS_MAX = 400
_TOPICS_MIN = 3
_PLAIN_WORDS_MIN = 2

# From a line that a program wrote to the end of its paragraph.
_PASTED = re.compile(
    r"""
    ^[ \t]*(?:
        at\ .*:\d+\)?\r?$ | File\ ".*",\ line\ \d | Traceback\ \( | goroutine\ \d  # A stack.
        | (?:[\w.]*(?:Error|Exception)|error|warning|fatal|panic)(?:\[\w+\])?:     # A failure.
        | [^\s:(]+\.\w+(?::\d+:|\(\d+,\d+\))                                       # Its place.
        | \[?(?:\d{4}[-/]\d\d[-/]\d\d[T\ ])?\d\d:\d\d:\d\d                         # A log.
        | \[?(?:DEBUG|INFO|WARN|ERROR|FAIL|FAILED|PASS)\b | npm\ (?:ERR!|error|warn)
        | [$➜❯]\ | [\w.-]+@[\w.-]+[:\ ].*[$#%]\ | >>>\                             # A prompt.
        | @@\ | diff\ --git
    ).*(?:\n[ \t]*\S.*)*
    """,
    re.MULTILINE | re.VERBOSE,
)
# Not prose, or talk about the talk, or what leans on the sentence before.
_PASSING = re.compile(
    r"""
    [^\w`*"'] | (?:(?:now|next|first|then|ok|okay|good|great|perfect|ah|right),?\ )?(?:
        i\ (?:now\ )?(?:understand|have|found) | now\ (?:run|add|update|fix|check|for)
        | let | i['’]ll | i\ will | i['’]m\ going | i\ need\ to | i\ (?:can\ )?see | looking\ at
        | you(?:['’]re|\ are)\ (?:\w+\ )?right | if\ you(?:['’]d|\ want|\ need) | feel\ free
        | sorry | thanks? | wait, | hm+ | so | but | it | this | that | these | those | they | here
    )(?!\w)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A question, a lead-in, a line of code, or a program's "Loading...".
_UNFINISHED = re.compile(r"""(?:[?？:{},]|[)"'];|\w(?:\.\.\.|…))[*`"')]*\Z""")
# Most tasks end in such a report, which is true of that moment only.
_WENT_WELL = re.compile(
    r"""
    (?:all|everything|(?:the\ )?(?:build|tests?))\b(?!.*\b(?:must|needs?|ha(?:s|ve)\ to)\b)
    .*\b(?:pass(?:es|ed|ing)?|succeed(?:s|ed)|successful(?:ly)?|work(?:s|ing)|compiles?)
    (?:\ (?:\w+ly|now|again|fine)){0,2}(?:,?\ (?:including|with\ no|and\ lint)\ .*)?\W*\Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ASIDE = re.compile(r"`[^`]*`|\([^()]*\)")
# A path, an address or a version is one word, however many parts it has.
_COMPOUND = re.compile(r"\b\w++(?:[-./:_]++\w++)++", re.ASCII)


def sentences_of(text: str) -> list[str]:
    return sentences.of(_PASTED.sub("", text))


def stands_alone(sentence: str) -> bool:
    if len(sentence) > CHARS_MAX or _UNFINISHED.search(sentence[-8:]):
        return False
    if _PASSING.match(sentence) or _WENT_WELL.match(sentence):
        return False
    topics = sum(word not in STOPWORDS for word in terms.words(_COMPOUND.sub("name", sentence)))
    plain = terms.words(_COMPOUND.sub("", _ASIDE.sub("", sentence)))
    return topics >= _TOPICS_MIN and sum(map(str.isalpha, plain)) >= _PLAIN_WORDS_MIN
