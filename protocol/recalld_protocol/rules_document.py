"""Parsing MEMORY.md, for the daemon and for clients that cannot reach it. Pure."""

import re
from dataclasses import dataclass, field, replace

from recalld_protocol import limits, markers

_STAMP = re.compile(r"\s*<!--\s*recalld: as of commit (\d{1,18})\b.*-->\s*$")
_ROW_BREAK = re.compile(r"\r\n|\r|\n")
_DECORATION = re.compile(r"#{1,6}(?:\s.*)?|(?:[-*_=]\s*){3,}|[-*+]|```\w*|")
_BULLET = re.compile(r"\s*(?:[-*+•–]|\d{1,3}[.)])\s+|-(?=\\?\[)")
# Formatters escape brackets and underscores.
_ID = re.compile(r"\\?\[([mh])\\?_([\w-]+)\\?\]\s*")
_PRIORITY = re.compile(r"\\?\[\s*p\s*=\s*(-?\d{1,9})\s*\\?\]\s*", re.IGNORECASE)


@dataclass(frozen=True)
class RuleLine:
    text: str
    id: str | None = None
    priority: int | None = None


@dataclass
class Document:
    """`rows` are rules, and the headings, comments and blank lines between them."""

    rows: list[RuleLine | str] = field(default_factory=list)
    stamp: int | None = None

    @property
    def lines(self) -> list[RuleLine]:
        return [row for row in self.rows if isinstance(row, RuleLine) and row.text]


def parse(text: str) -> Document:
    document, in_comment = Document(), False
    for row in _ROW_BREAK.split(text.rstrip()):
        last = document.rows[-1] if document.rows else None
        if stamp := _STAMP.match(row):
            document.stamp = int(stamp[1])
        elif in_comment or row.lstrip().startswith("<!--"):
            document.rows.append(row)
            in_comment = "-->" not in row
        elif _DECORATION.fullmatch(row.strip()):
            document.rows.append(row)
        elif isinstance(last, RuleLine) and row[0].isspace() and not _BULLET.match(row):
            document.rows[-1] = replace(last, text=f"{last.text} {_one_line(row)}".strip())
        else:
            document.rows.append(_line(row))
        if isinstance(last, RuleLine) and len(last.text) > limits.MEMORY_CHARS_MAX:
            break
    if any(len(line.text) > limits.MEMORY_CHARS_MAX for line in document.lines):
        raise ValueError(f"a line has more than {limits.MEMORY_CHARS_MAX} characters")
    if len(document.lines) > limits.RULE_LINES_MAX:
        raise ValueError(f"it has more than {limits.RULE_LINES_MAX} rules")
    if in_comment:
        raise ValueError("a comment is opened with <!-- and never closed")
    texts = iter(
        markers.each_marked([row.text for row in document.rows if isinstance(row, RuleLine)])
    )
    document.rows = [
        replace(row, text=next(texts)) if isinstance(row, RuleLine) else row
        for row in document.rows
    ]
    return document


def _line(row: str) -> RuleLine:
    bullet = _BULLET.match(row)
    rest = row[bullet.end() if bullet else 0 :].strip()
    id = _ID.match(rest)
    rest = rest[id.end() if id else 0 :]
    priority = _PRIORITY.match(rest)
    return RuleLine(
        _one_line(rest[priority.end() if priority else 0 :]),
        f"{id[1]}_{id[2]}" if id else None,
        max(0, min(100, int(priority[1]))) if priority else None,
    )


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
