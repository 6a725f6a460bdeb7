"""Cutting a file into chunks: one for each declaration, and windows for the rest. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recalld.core.privacy.secrets import Redactor
from recalld.features.codebase import declarations
from recalld.features.codebase.declarations import Declaration

WINDOW_LINES = 60
WINDOW_CHARS_MAX = 4000
LINE_CHARS_MAX = 2000
_OVERLAP_SHARE = 6


@dataclass(frozen=True)
class Chunk:
    """Lines count from 1, and `last` is included. `declares` marks a declaration's first chunk."""

    first: int
    last: int
    symbol: str | None
    declares: bool
    text: str


def cut(path: str, text: str, redactor: Redactor) -> list[Chunk]:
    lines = shown_lines(text, redactor)
    whole = Declaration("", 0, len(lines), tuple(declarations.find(path, text)))
    return [
        Chunk(
            first=start + 1,
            last=stop,
            symbol=redactor.redact(owner.symbol) or None,
            declares=start == owner.start and bool(owner.symbol),
            text="\n".join(lines[start:stop]),
        )
        for owner, rows in _stretches(whole)
        for start, stop in _windows(lines, rows)
    ]


def shown_lines(text: str, redactor: Redactor) -> list[str]:
    """The file is redacted as a whole, since a secret may lie across any cut."""
    lines = redactor.redact(text, keep_lines=True).split("\n")
    return [line if len(line) <= LINE_CHARS_MAX else f"{line[:LINE_CHARS_MAX]}…" for line in lines]


def _stretches(owner: Declaration) -> Iterator[tuple[Declaration, range]]:
    """Each row, with the innermost declaration that holds it."""
    row = owner.start
    for member in owner.members:
        yield owner, range(row, member.start)
        yield from _stretches(member)
        row = member.stop
    yield owner, range(row, owner.stop)


def _windows(lines: Sequence[str], rows: range) -> Iterator[tuple[int, int]]:
    """None for mere blanks and brackets."""
    if not any(map(str.isalnum, "".join(lines[rows.start : rows.stop]))):
        return
    start = next(row for row in rows if lines[row].strip())
    end = next(row for row in reversed(rows) if lines[row].strip()) + 1
    while True:
        stop, chars = start, 0
        while stop < min(end, start + WINDOW_LINES):
            if (chars := chars + len(lines[stop]) + 1) > WINDOW_CHARS_MAX:
                break
            stop += 1
        yield start, stop
        if stop == end:
            return
        start = stop - (stop - start) // _OVERLAP_SHARE
