"""What was said of a file that its next reader should know, by its English wording. Pure."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from recalld.features.briefs import constraints
from recalld.features.episodes import excerpts, topics
from recalld.features.precedents.moves import Move, Refused, Said
from recalld.features.sessions.activity import Touched

_CHARS_MAX = 200
_TOPICS_MIN = 3
_REQUEST_CHARS_MAX = 500

_REASON = r"\b(?:because|since|otherwise|so that|to avoid|to prevent|would|broke|breaks)\b"
_DECIDED = re.compile(
    r"\b(?:intentional(?:ly)?|deliberate(?:ly)?|on purpose|by design)\b"
    r"|\b(?:must(?: not| never| stay| remain| be| come| run)|decided|chose|switched|went with|kept"
    rf"|instead of|rather than|stays?)\b.{{0,200}}{_REASON}",
    re.IGNORECASE,
)
_UNDONE = re.compile(
    r"\b(?:reverted|rolled back|backed out|undid|I tried|did(?: not|n't) work)\b"
    rf".{{0,200}}{_REASON}",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"\b(?:temporar\w+|for now|let me|I need|the issue|first,? \w+|I['’](?:ll|m|d)|probably"
    r"|likely|seems?|might|may|whether|currently|lint\w*|nolint|suppress\w*)\b",
    re.IGNORECASE,
)
_CORRECTS = re.compile(
    r"\b(?:do(?:es)?n['’]?t|do not|never|always|must|should(?: not|n['’]?t)"
    r"|instead of|rather than)\b",
    re.IGNORECASE,
)
_OWN_DOING = re.compile(
    r"(?:I|We) (?:\w+ly )?(?:\w+ed|chose|kept|went|left|undid)\b|Reverted|Decided|Kept"
)
_SYMBOL = re.compile(r"`([A-Za-z_][\w.]{4,})(?:\(\))?`")
_NO_CODE = re.compile(r"test|spec|\.mdx?$")
_NO_WORK = re.compile(r"^/|^\.\w+/plans/")


class Kind(IntEnum):
    """The lowest is given first."""

    CORRECTION = 0
    UNDONE = 1
    DECISION = 2


class Note(NamedTuple):
    path: str
    position: int
    kind: Kind
    text: str


def of(moves: Sequence[Move]) -> Iterator[Note]:
    """Only on files within the project."""
    return (note for note in _notes(moves) if not _NO_WORK.search(note.path))


def _notes(moves: Sequence[Move]) -> Iterator[Note]:
    written: dict[str, str] = {}
    latest: set[str] = set()
    for index, (position, what, text) in enumerate(moves):
        if isinstance(what, Touched) and what.edited:
            written[what.path] = written.get(what.path, "") + text
            latest.add(what.path)
        elif isinstance(what, Said) and what.by_user:
            yield from _corrections(moves, index, what.text, written)
            latest = set()
        elif isinstance(what, Said) and written:
            yield from _decisions(position, what.text, written, latest)


def _decisions(
    position: int, text: str, written: Mapping[str, str], latest: set[str]
) -> Iterator[Note]:
    """One that names nothing is about the only file that was edited since the last request."""
    for sentence in excerpts.sentences(text):
        kind = Kind.UNDONE if _UNDONE.search(sentence) else Kind.DECISION
        told = kind is Kind.UNDONE or _DECIDED.search(sentence)
        if (
            told
            and _stands_alone(sentence)
            and not _PASSING.search(sentence)
            and excerpts.states_something(sentence)
        ):
            alone = len(latest) == 1 and _OWN_DOING.match(sentence)
            paths = _subject(sentence, written) or (latest if alone else ())
            yield from (Note(path, position, kind, sentence) for path in paths)


def _corrections(
    moves: Sequence[Move], index: int, text: str, written: Mapping[str, str]
) -> Iterator[Note]:
    """An order is about the file that it names, whose edit it refuses, or that alone is redone."""
    if len(text) > _REQUEST_CHARS_MAX or not _CORRECTS.search(text):
        return
    answer = takewhile(
        lambda what: not (isinstance(what, Said) and what.by_user),
        (move.what for move in moves[index + 1 :]),
    )
    edited = {what.path for what in answer if isinstance(what, Touched) and what.edited}
    before = moves[index - 1 : index]
    refused = [what.path for _, what, _ in before if isinstance(what, Refused)]
    heard = "".join(what.text for _, what, _ in before if isinstance(what, Said))
    redone = edited if len(edited) == 1 and edited <= written.keys() else ()
    for sentence in filter(_stands_alone, constraints.of([(text, heard)])):
        named = _subject(sentence, dict.fromkeys(edited, "") | dict(written))
        for path in named or refused or redone:
            yield Note(path, moves[index].position, Kind.CORRECTION, sentence)


def _stands_alone(sentence: str) -> bool:
    return (
        len(sentence) <= _CHARS_MAX
        and len(topics.of(sentence)) >= _TOPICS_MIN
        and not sentence.endswith(":")
    )


def _subject(sentence: str, written: Mapping[str, str]) -> list[str]:
    """The one file that it names, or into which the symbols that it names were written."""
    found = [
        path
        for path in written
        if re.search(rf"(?<![\w-]){re.escape(os.path.basename(path))}\b", sentence)
    ]
    if not found and (symbols := _SYMBOL.findall(sentence)):
        code = (path for path in written if not _NO_CODE.search(path))
        found = [
            path
            for path in code
            if any(each.rpartition(".")[2] in written[path] for each in symbols)
        ]
    return found if len(found) == 1 else []
