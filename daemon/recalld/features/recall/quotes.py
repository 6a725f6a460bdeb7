"""Naming what was quoted from a stored text without keeping the words. Pure."""

import zlib
from bisect import bisect_left

from msgspec import Struct

_CHECK_MASK = 0xFFFF


class Quote(Struct, frozen=True):
    """Each piece is a stretch of the source, or a character that the source lacks, such as `…`.

    `check` shows if the source has changed since. It is too short to confirm a guess at the text.
    """

    pieces: list[tuple[int, int] | str]
    check: int


def of(text: str, source: str) -> Quote:
    pieces: list[tuple[int, int] | str] = []
    rest = text
    while rest:
        size = _longest_start(rest, source)
        start = source.find(rest[:size])
        pieces.append((start, start + size) if size else rest[0])
        rest = rest[size or 1 :]
    return Quote(pieces, _check(text))


def text_of(quote: Quote, source: str) -> str | None:
    """None if the source is no longer what was quoted."""
    text = "".join(each if isinstance(each, str) else source[slice(*each)] for each in quote.pieces)
    return text if _check(text) == quote.check else None


def _longest_start(text: str, source: str) -> int:
    return bisect_left(range(len(text)), True, key=lambda size: text[: size + 1] not in source)


def _check(text: str) -> int:
    return zlib.crc32(text.encode()) & _CHECK_MASK
