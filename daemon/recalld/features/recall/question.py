"""What a query asks for. Pure."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

from recalld.core.text import terms
from recalld.core.text.stopwords import STOPWORDS
from recalld.core.text.terms import Synonyms, Term
from recalld_protocol import times

TERMS_MAX = 40
_PAIRS_MAX = 8

_ASKS_WHEN = re.compile(
    r"^\W*when (?:did|was|were|is|are|will|does|do|has|have)\b|\bhow long\b"
    r"|\b(?:what|which) (?:year|month|week|day|date)\b",
    re.IGNORECASE,
)
_CUES = {
    name: re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for name, words in {
        "why": r"why|reason|cause[ds]?|fix(?:ed)?|wrong|fail\w*|errors?|broke\w*",
        "how": r"how (?:do|to|can|should)|command|run|flag|invoke",
        "now": r"now|current(?:ly)?|these days|still|latest|today|any ?more|end(?:ed)? up|final",
        "rule": r"should|allowed|ok(?:ay)?|prefer\w*|wants?|conventions?|rules?|policy|can I|may I",
    }.items()
}
# What people say to steer an agent, without naming a topic.
_STEERING = frozenset(
    """
    ok okay yes yeah yep nope sure thanks thank thx pls sorry hi hello hey good great nice cool
    fine perfect right wrong go ahead continue proceed keep going next stop wait try retry undo
    lgtm looks sounds hmm oh ah let lets one now
    """.split()
)
_ROLE_NAMES = frozenset({"user", "assistant", "tool", "system", "agent", "human"})
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])")
_LONG_LINE_CHARS = 300
_FOCUS_LINES = 2
_FOCUS_SCAN_LINES = 4000


@dataclass(frozen=True)
class Question:
    """`author` is the first that it mentions. `meaning` is the text to embed."""

    terms: list[Term]
    author: str | None
    meaning: str
    period: times.Period | None
    roles: frozenset[str]
    asks: bool
    asks_when: bool
    topic_words: int
    pairs: list[Term]
    cues: frozenset[str]

    @property
    def sought(self) -> list[Term]:
        return [*self.terms, *self.pairs]


def parse(query: str, authors: Sequence[str], synonyms: Synonyms, today: date) -> Question:
    period = times.find(query, today)
    rest = period.rest if period else query
    words = terms.words(rest)
    names = _authors_named(words, authors)
    name_words = {word for name in names for word in terms.words(name)}
    wanted = [term for term in terms.loose_terms(rest, synonyms) if term.forms[0] not in name_words]
    topic_words = sum(not term.exact and term.forms[0] not in _STEERING for term in wanted)
    if not wanted:
        wanted = terms.loose_terms(query, synonyms) or terms.loose_terms(
            query, {}, keep_stopwords=True
        )
    speakers = {"user": ("i", "my"), "assistant": ("you", "your")}
    return Question(
        terms=wanted[:TERMS_MAX] or terms.symbols(query),
        author=names[0] if names else None,
        meaning=_in_first_person(query, name_words) if wanted else "",
        period=period,
        roles=frozenset(
            role for role, marks in speakers.items() if any(map(words.__contains__, marks))
        ),
        asks=_asks(query),
        asks_when=bool(_ASKS_WHEN.search(query)),
        topic_words=topic_words,
        pairs=_pairs(words, wanted),
        cues=frozenset(name for name, cue in _CUES.items() if cue.search(query)),
    )


def with_period_name(question: Question, occurs: Callable[[Term], bool]) -> Question:
    """A word such as "Friday" is sought too, unless no text has it and it could only dilute."""
    if not (question.period and question.period.name):
        return question
    term = Term((" ".join(terms.words(question.period.name)),))
    if term in question.terms or not occurs(term):
        return question
    return replace(question, terms=[*question.terms, term])


def focus(prompt: str, chars: int) -> list[str]:
    """The prompt or, if it is long, the lines of it that a person most likely typed."""
    if len(prompt) <= chars:
        return [prompt]
    rows = prompt.splitlines()
    if len(rows) > _FOCUS_SCAN_LINES:
        rows = rows[: _FOCUS_SCAN_LINES // 2] + rows[-_FOCUS_SCAN_LINES // 2 :]
    split = (_SENTENCE_END.split(row) if len(row) > _LONG_LINE_CHARS else [row] for row in rows)
    lines = [_ends(line.strip(), chars) for parts in split for line in parts if line.strip()]

    def typed(index: int) -> float:
        words = lines[index].lower().split()
        if len(words) < 3 and lines[index].isascii():
            return 0
        at_edge = index in (0, len(lines) - 1)
        return (
            2 * _asks(lines[index])
            + 2 * at_edge
            + min(sum(map(STOPWORDS.__contains__, words)), 3) / 2
        )

    scores = [typed(index) for index in range(len(lines))]
    best = sorted(range(len(lines)), key=lambda index: (-scores[index], -index))[:_FOCUS_LINES]
    # The other end of a paste is mostly a line of the paste itself.
    return [lines[index] for index in best if scores[index] >= scores[best[0]] - 1] or [""]


def _pairs(words: list[str], wanted: list[Term]) -> list[Term]:
    """Each two of the sought words that follow each other, as a phrase."""
    sought = {term.forms[0] for term in wanted}
    phrases = dict.fromkeys(" ".join(pair) for pair in pairwise(words) if sought.issuperset(pair))
    return [Term((phrase,)) for phrase in phrases if phrase not in sought][:_PAIRS_MAX]


def _ends(line: str, chars: int) -> str:
    half = min(chars, _LONG_LINE_CHARS * 2) // 2
    return line if len(line) <= 2 * half else f"{line[:half]} {line[-half:]}"


def _asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def _authors_named(words: list[str], authors: Sequence[str]) -> list[str]:
    """In the order of mention. A first name is enough."""
    firsts = {author: parts[0] for author in authors if (parts := terms.words(author))}
    named = [
        a for a, first in firsts.items() if first in words and first not in _ROLE_NAMES | STOPWORDS
    ]
    return sorted(named, key=lambda author: words.index(firsts[author]))


def _in_first_person(query: str, name_words: set[str]) -> str:
    """People say "I", not their own name."""
    for word in sorted(name_words):
        pattern = rf"\b{re.escape(word)}\b(['’]s)?"
        query = re.sub(pattern, lambda found: "my" if found[1] else "I", query, flags=re.IGNORECASE)
    return query
