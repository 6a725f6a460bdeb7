"""Inline classification: `[recalld:local-only]…[/recalld:local-only]`. Pure.

A marker can only raise a text's level. One that is never closed covers the rest of its text, and
a closing one that was never opened all that precedes it, since a harness may have cut the start.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast, get_args

from recalld_protocol.common import Classification

LEVELS: tuple[Classification, ...] = get_args(Classification)
Span = tuple[int, int, Classification]

# `ds4:` is how users of that tool have marked their text.
MARKER = re.compile(
    r"\[(/?)(?:recalld|ds4): ?(normal|internal|sensitive|local[-_ ]?only)\]", re.IGNORECASE
)


def strictest(*levels: Classification) -> Classification:
    return max(levels, key=LEVELS.index, default="normal")


def present(text: str) -> bool:
    return bool(MARKER.search(text))


def spans(text: str, base: Classification = "normal") -> Iterator[Span]:
    """The whole text in consecutive parts, each with its level. Markers lie inside their part."""
    found = [(marker, _level(marker), bool(marker[1])) for marker in MARKER.finditer(text)]
    if text and not found:
        yield 0, len(text), base
        return
    depth: Counter[Classification] = Counter()
    opened: Counter[Classification] = Counter()
    for _, level, closes in found:
        if closes and not opened[level]:
            depth[level] += 1
        else:
            opened[level] += -1 if closes else 1
    start = 0
    for marker, level, closes in found:
        edge = marker.end() if closes else marker.start()
        if edge > start:
            yield start, edge, strictest(base, *+depth)
        depth[level] += -1 if closes else 1
        start = edge
    if start < len(text):
        yield start, len(text), strictest(base, *+depth)


def each_marked(lines: Sequence[str]) -> list[str]:
    """Lines that are about to be parted, each with the level that it has among the others.

    A lone marker beside a text is that line's own, or it would take all the others with it.
    """
    if not _crosses(lines):
        return list(lines)
    whole = "\n".join(lines)
    levels: list[Classification] = ["normal"]
    for start, stop, level in spans(whole):
        levels[-1] = strictest(levels[-1], level)
        levels += [level] * whole.count("\n", start, stop)
    return [
        marked(line, level) if bare(line).strip() else ""
        for line, level in zip(lines, levels, strict=True)
    ]


def _crosses(lines: Sequence[str]) -> bool:
    """Whether a marker has a line to itself, or closes one of an earlier line."""
    unclosed = False
    for line in lines:
        if found := MARKER.findall(line):
            if (unclosed and found[0][0]) or not bare(line).strip():
                return True
            unclosed = unclosed or not found[-1][0]
    return False


def marked(text: str, level: Classification) -> str:
    """The text with its level on it, so that the level goes wherever the text is copied."""
    if level == "normal":
        return text
    return f"[recalld:{level}]{bare(text)}[/recalld:{level}]"


def bare(text: str) -> str:
    """For a text whose level is kept apart from it. Taking one marker out may form another."""
    while present(text):
        text = MARKER.sub("", text)
    return text


def _level(marker: re.Match[str]) -> Classification:
    name = marker[2].casefold()
    return cast(Classification, name) if name in LEVELS else "local-only"
