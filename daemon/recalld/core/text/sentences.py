"""Cutting prose into sentences. Pure."""

import re

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])|\n")
_BULLET = re.compile(r"\A(?:[-*+•]|\d+[.)])\s+")


def of(text: str) -> list[str]:
    """Those outside code blocks."""
    return [sentence for piece in _END.split(_CODE.sub("\n", text)) if (sentence := piece.strip())]


def unlisted(line: str) -> str:
    """On one line, and without the bullet or number of a list's item."""
    return " ".join(_BULLET.sub("", line).split())
