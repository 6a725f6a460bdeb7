"""Shortening texts and lists. Pure."""

from collections.abc import Sequence


def ends(text: str, chars: int) -> str:
    """A long text has its point at either end."""
    return f"{text[: chars * 2 // 3]} … {text[-chars // 3 :]}" if len(text) > chars else text


def one_line(text: str, chars: int) -> str:
    return " ".join(ends(text, chars).split())


def first(lines: Sequence[str], count: int) -> list[str]:
    return [*lines[:count], *([f"and {len(lines) - count} more"] if len(lines) > count else [])]
