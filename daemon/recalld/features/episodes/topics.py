"""The words of a text that say what it is about. Pure.

The two lists stand in for the statistics that a small store does not have yet.
"""

import re
from functools import lru_cache

from recalld.core.text import terms
from recalld.core.text.stems import stem
from recalld.core.text.stopwords import STOPWORDS

_TALK = """
    ok okay yes yeah yep yup nope sure great cool nice good fine thanks thank hmm ah oh right let
    lets now next still actually maybe probably really like want need think wonder feel guess know
    see look take make get got go going ahead keep try use way thing something anything everything
    stuff bit one two first second last new old current currently already instead else well better
    best properly able give tell show say mean help understand explain question idea work continue
    proceed start finish dont doesnt didnt cant isnt im ive thats whats its etc eg ie via per us put
    come back around even many every change fix add update implement create remove check run follow
    issue problem code file line plan step option approach case point part time
"""
_HOUSEKEEPING = """
    commit push pull pr prs merge rebase branch main master origin remote conflict resolve squash
    amend stash git github gh draft open description review reviewer comment feedback address
    reply respond thread copilot lint linter fmt format test ci fail pass green build meaningful
    message latest local status summary attach mark rerun retry failure action https http com www
"""
_VAGUE = frozenset(map(stem, _TALK.split()))
_ROUTINE = frozenset(map(stem, _HOUSEKEEPING.split()))
_URL = re.compile(r"https?://[^\s/]*(\S*)")
_WORD_CHARS_MAX = 30
_NUMBER_DIGITS_MIN = 3


def sequence(text: str) -> list[str]:
    """Its topic words, stemmed and in order. Of a URL only the end of the path counts."""
    if "://" in text:
        text = _URL.sub(lambda url: " ".join(url[1].rstrip("/").split("/")[-2:]), text)
    return [word for word in _stems(text) if word not in _ROUTINE]


@lru_cache(maxsize=1024)
def of(text: str) -> frozenset[str]:
    return frozenset(sequence(text))


def with_housekeeping(text: str) -> frozenset[str]:
    """A question may well be about how to commit or test."""
    return frozenset(_stems(text))


def _stems(text: str) -> list[str]:
    return list(filter(None, map(_telling_stem, terms.words(terms.indexed(text)))))


@lru_cache(maxsize=2**15)
def _telling_stem(word: str) -> str | None:
    if word in STOPWORDS or not 1 < len(word) < _WORD_CHARS_MAX:
        return None
    if word.isdigit() and len(word) < _NUMBER_DIGITS_MIN:
        return None
    return None if (found := stem(word)) in _VAGUE else found
