"""Cutting a listing into pages."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from recalld_protocol import limits

T = TypeVar("T")


def page(
    items: Iterable[T], offset: int, limit: int, size: Callable[[T], int] = lambda _: 0
) -> tuple[list[T], int | None]:
    """One page and the offset of the next. A page ends early once it holds much text."""
    taken: list[T] = []
    chars = 0
    for item in islice(items, offset, None):
        if len(taken) >= min(limit, limits.PAGE_ITEMS_MAX) or chars > limits.PAGE_CHARS_MAX:
            return taken, offset + len(taken)
        taken.append(item)
        chars += size(item)
    return taken, None
