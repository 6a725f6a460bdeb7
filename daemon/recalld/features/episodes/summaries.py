"""An episode in a few lines. Pure."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from recalld.features.episodes import excerpts, paragraphs, topics
from recalld.features.episodes.cutting import Message, Outline, is_test

_FILES_SHOWN = 2
_DESCRIBING_TOPICS_MIN = 2
_NEW_TOPICS_MIN = 2
_USUAL_TOPICS = 12
# A second passage must bear on the request this well, beside the first, and not repeat that.
_SECOND_BEARING_MIN, _SECOND_REPEATS_MAX = 0.6, 0.5
_SECOND_TOPICS_MIN = 3
# The answer that came with the work says what was done. Others may only propose.
_MAIN_LEAD = 1.1
_EXPLAINS_LEAD = 1.15
_OUT_OF_CONTEXT = _ON_TESTS = 0.85


class _Passage(NamedTuple):
    message: Message
    run: range
    topics: frozenset[str]

    @property
    def text(self) -> str:
        return " ".join(self.message.paragraphs[self.run.start : self.run.stop])


@dataclass(frozen=True)
class Summary:
    """`passages` have their labels. `cited` is the position of the entry with the best of them."""

    request: str
    passages: tuple[tuple[str, str], ...]
    commit: str
    files: tuple[str, ...]
    cited: int

    @property
    def gist(self) -> str:
        return " ".join((self.request, self.commit, *(text for _, text in self.passages)))

    def text(self) -> str:
        more = len(self.files) - _FILES_SHOWN
        lines = (
            ("Asked", self.request),
            *self.passages,
            ("Committed", self.commit),
            ("Edited", ", ".join(self.files[:_FILES_SHOWN]) + f" and {more} more" * (more > 0)),
        )
        return "\n".join(f"{label}: {line}" for label, line in lines if line)


def all_wording(outline: Outline) -> str:
    """What every summary of it is put together from."""
    headings = Summary(" ", (("Result", " "), ("Found", " ")), " ", (" ",), 0).text()
    said = (" ".join((each.request, *each.paragraphs)) for each in outline.messages)
    return "\n".join((headings, outline.request, *said, *outline.commits, *outline.files))


def of(outline: Outline, wanted: Mapping[str, float], known: Set[str] = frozenset()) -> Summary:
    """With the passage of an answer that bears most on the `wanted` topics, and perhaps one more.

    `known` are all the topics that the reader has already.
    """
    worth = {each: _worth(each, wanted, known) for each in _passages(outline)}
    # What was said on the way may have proved wrong, so it never stands without an answer.
    ranked = sorted(worth, key=lambda each: (not each.message.final, -worth[each]))
    if not ranked:
        return _summary(outline, [])
    best = ranked[0]
    others = (
        each
        for each in ranked[1:]
        if worth[each] >= _SECOND_BEARING_MIN * worth[best]
        and len(each.topics.intersection(wanted)) >= _SECOND_TOPICS_MIN
        and not _repeats(each, best)
    )
    second = max(others, key=worth.__getitem__, default=None)
    return _summary(outline, [best, second] if second else [best])


def _passages(outline: Outline) -> Iterator[_Passage]:
    for message in outline.messages:
        each = list(map(topics.of, message.paragraphs))
        for run in paragraphs.runs(message.paragraphs):
            yield _Passage(message, run, frozenset[str]().union(*each[run.start : run.stop]))


def _worth(passage: _Passage, wanted: Mapping[str, float], known: Set[str]) -> float:
    text, about = passage.text, passage.topics
    if len(about - known) < _NEW_TOPICS_MIN:
        return 0
    bearing = sum(weight for word, weight in wanted.items() if word in about)
    worth: float = bearing / (len(about) + _USUAL_TOPICS) ** 0.25
    return (
        worth
        * (_MAIN_LEAD if passage.message.main else 1)
        * (_EXPLAINS_LEAD if excerpts.explains(text) else 1)
        * (_OUT_OF_CONTEXT if excerpts.leans(text) else 1)
        * _ON_TESTS ** min(2, excerpts.tests_named(text))
    )


def _repeats(one: _Passage, other: _Passage) -> bool:
    if one.message is other.message and set(one.run) & set(other.run):
        return True
    return len(one.topics & other.topics) > _SECOND_REPEATS_MAX * len(one.topics)


def _summary(outline: Outline, shown: Sequence[_Passage]) -> Summary:
    """The request, commit and files are those that go with the passages, the best of them first."""
    about = frozenset[str]().union(*(each.topics for each in shown))

    def shared(text: str) -> int:
        return len(topics.of(text) & about)

    def place(path: str) -> tuple[bool, int]:
        stem, suffix = os.path.splitext(os.path.basename(path))
        return suffix == ".md" or is_test(stem), -shared(stem)

    commit = max(outline.commits, key=shared, default="")
    about |= topics.of(commit)
    request = max((outline.request, *(each.message.request for each in shown)), key=shared)
    # A request for a branch or a test run may have led to real work, and does not describe it.
    describes = not about or shared(request) >= _DESCRIBING_TOPICS_MIN
    in_order = sorted(shown, key=lambda each: (each.message.position, each.run.start))
    return Summary(
        request=request if describes else "",
        passages=tuple(
            ("Result" if each.message.final else "Found", each.text) for each in in_order
        ),
        commit=commit,
        files=tuple(sorted(outline.files, key=place)),
        cited=shown[0].message.position if shown else outline.opening,
    )
