"""Cutting long text into parts, and choosing the part of it to show."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from recalld.core.text import terms
from recalld.core.text.terms import Term

PASSAGE_CHARS_MAX = 600
# The start of the next passage is indexed too, so that a phrase can span the cut.
_OVERLAP_CHARS = 60
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_STEM_CHARS = 5

_PROSE_CHARS_MIN, _PROSE_CHARS, _PROSE_CHARS_MAX = 180, 360, 520
_PROSE_BREAK = re.compile(r"\n\s*\n|\n|(?<=[^\d][.!?])(?<!e\.g\.)(?<!i\.e\.) +|(?<=[。！？])")
# It sees the first character after the cut too, which tells a wrapped line from a new one.
_ENDS_SENTENCE = re.compile(r"(?:[.!?] +|[。！？]|\W\n|\n(?=[^a-z])).\Z", re.DOTALL)
_HEADING = re.compile(r"#+ |\*\*[^*\n]+\*\*:?$", re.MULTILINE)
# A break this far from the usual length is as bad as one that is a step weaker.
_CHARS_PER_STEP = 120


def spans(text: str, size: int = PASSAGE_CHARS_MAX) -> Iterator[tuple[int, int]]:
    """Consecutive parts that end at the best break in their second half, without blank ones."""
    start = 0
    while start < len(text):
        end = min(start + size, len(text))
        if end < len(text):
            for mark in _BREAKS:
                if (found := text.rfind(mark, start + size // 2, end)) >= 0:
                    end = found + len(mark)
                    break
        if not text[start:end].isspace():
            yield start, end
        start = end


def prose_spans(text: str) -> Iterator[tuple[int, int]]:
    """Consecutive parts of a message that can each be read alone, without blank ones.

    They end at sections, paragraphs, lines or sentences. A heading or a lead-in stays with what
    it announces, and a block of code stays whole if it can.
    """
    start, in_code = 0, False
    while start < len(text):
        end = len(text)
        if end - start > _PROSE_CHARS_MAX:
            end = _prose_end(text, start, in_code)
        if not text[start:end].isspace():
            yield start, end
        in_code ^= bool(text.count("```", start, end) % 2)
        start = end


def _prose_end(text: str, start: int, in_code: bool) -> int:
    def worth(found: re.Match[str]) -> float:
        at, end = found.span()
        line = text[max(start, text.rfind("\n", start, at) + 1) : at].strip()
        code = in_code ^ bool(text.count("```", start, end) % 2)
        opens_code = code and line.startswith("```")
        announces = opens_code or line.endswith((":", ":**")) or bool(_HEADING.match(line))
        return (
            min(found[0].count("\n"), 2)
            + bool(_HEADING.match(text, end))
            - 4 * announces
            - 3 * code
            - 1.5 * (text[end].islower() or text[end] == " ")
            - abs(end - start - _PROSE_CHARS) / _CHARS_PER_STEP
        )

    # What is left must not be a scrap.
    first = start + _PROSE_CHARS_MIN
    last = min(start + _PROSE_CHARS_MAX, len(text) - _PROSE_CHARS_MIN // 2)
    if best := max(_PROSE_BREAK.finditer(text, first, last), key=worth, default=None):
        return best.end()
    return text.rfind(" ", first, last) + 1 or last


def overlap_end(text: str, stop: int, *, prose: bool = False) -> int:
    """Where the words that a passage ending at `stop` is indexed with end.

    Prose overlaps only if it is cut within a sentence.
    """
    if prose and _ENDS_SENTENCE.search(text, max(0, stop - _OVERLAP_CHARS), stop + 1):
        return stop
    following = text[stop : stop + _OVERLAP_CHARS]
    if len(following) == _OVERLAP_CHARS:
        following = following.rpartition(" ")[0] or following
    return stop + len(following)


def excerpt(text: str, start: int, stop: int, wanted: Sequence[Term], size: int) -> str:
    """At most `size` characters of a passage and its overlap, with most of the `wanted` words."""
    if len(text) <= size:
        return text.strip()
    words = {word for term in wanted for form in term.forms for word in form.split()}
    sought = words | {word[:_STEM_CHARS] for word in words}
    end = overlap_end(text, stop)
    passage, overlapping = (start, min(stop, start + size)), (max(start, end - size), end)

    def found(window: tuple[int, int]) -> int:
        return sum(map(terms.fold(text[slice(*window)]).__contains__, sought))

    return marked(text, *max(passage, overlapping, key=found))


def around(text: str, position: int, length: int, size: int) -> str:
    """An excerpt centred on a match."""
    start = max(0, min(position - max(0, size - length) // 2, len(text) - size))
    return marked(text, start, min(len(text), start + size))


def caseless(text: str) -> str:
    """What a literal search compares: the same for any case or Unicode composition."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def marked(text: str, start: int, end: int) -> str:
    """A part of the text, with an ellipsis where more was."""
    return f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"
