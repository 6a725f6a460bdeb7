"""Cutting Markdown into statements that can each be understood alone. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from textwrap import dedent

from recalld.core.privacy import markers
from recalld_harnesses.shared.notes import Block

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n((?:[\w-]+:.*\n)(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_DESCRIPTION = re.compile(r"""^description: *["']?([^\n|>].*?)["']? *$""", re.MULTILINE)
_BULLET = re.compile(r"\A(\s*(?:[-*+]|\d+[.)]) +)")
_ONLY_IMPORTS = re.compile(r"(?:\s*@\S+)+\s*")
_GOES_ON = re.compile(r"\W{0,2}(?:Why|How to apply)\b\W{0,2}:")
_NAMES_FILE = re.compile(r"\.md\b|\b(?:memory|notes|guidelines|instructions)\Z", re.IGNORECASE)
_COMMENT = re.compile(r"\s*<!--.*-->\s*", re.DOTALL)
_ATTACHED = ("fence", "code_block", "table_open")
# Steps, and a list with its lead-in, stay together up to this size.
_WHOLE_CHARS_MAX = 1200
_LIST_CHARS_MAX = 500
_LEAD_CHARS_MAX = 200
_HEADING_CHARS_MAX = 200
_BLOCK_CHARS_MAX = 20_000


@dataclass
class _Part:
    """Lines `start` to `stop`. A list has the lines of its `items`."""

    kind: str
    start: int
    stop: int
    items: list[tuple[int, int]]
    heading: tuple[int, str] | None = None


class _Source:
    def __init__(self, text: str) -> None:
        self._text = text
        self._marked = markers.present(text)
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def lines(self, start: int, stop: int) -> str:
        return self._text[self._starts[start] : self._starts[stop]].strip("\n").rstrip()

    def keeping_level(self, text: str, start: int, stop: int) -> str:
        """`text` is drawn from these lines, and the markers around them may stand elsewhere."""
        if not self._marked:
            return text
        part = markers.cut(self._text, self._starts[start], self._starts[stop])
        return markers.marked(markers.bare(text).strip(), markers.level_of(part))


def blocks(text: str) -> Iterator[Block]:
    source, front = _Source(text), _FRONT_MATTER.match(text)
    skipped = front[0].count("\n") if front else 0
    body = text[front.end() :] if front else text
    described = _DESCRIPTION.search(front[1]) if front else None
    trail = {0: source.keeping_level(described[1], 0, skipped)} if described else {}
    if described and body.strip() and len(body) <= _WHOLE_CHARS_MAX:
        yield Block((trail[0],), "", source.keeping_level(body.strip(), skipped, -1))
        return
    section: list[_Part] = []
    opening, top = "", 1
    for part in (*_parts(body, skipped), None):
        if part and not part.heading:
            section.append(part)
            continue
        if top and section:
            opening = source.lines(section[0].start, section[-1].stop)
        for lead, statement in _statements(source, section):
            if re.search(r"\w", markers.bare(statement)):
                headings = (*trail.values(), *filter(None, [lead]))
                for start in range(0, len(statement), _BLOCK_CHARS_MAX):
                    piece = markers.cut(statement, start, start + _BLOCK_CHARS_MAX)
                    yield Block(headings, opening, piece)
        if part and part.heading:
            level, title = part.heading
            section, top, opening = [], level == 1, opening * (level > 1)
            trail = {depth: each for depth, each in trail.items() if depth < level}
            if title and not (top and _NAMES_FILE.search(title)):
                trail[level] = source.keeping_level(title, part.start, part.stop)


def _parts(body: str, skipped: int) -> list[_Part]:
    # Loaded here, since most daemons never read a note.
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").disable("inline").parse(body)
    parts: list[_Part] = []
    for at, token in enumerate(tokens):
        if not token.map:
            continue
        start, stop = (line + skipped for line in token.map)
        if token.level == 0:
            parts.append(_Part(token.type, start, stop, []))
            if token.type == "heading_open":
                title = " ".join(tokens[at + 1].content.split())[:_HEADING_CHARS_MAX]
                parts[-1].heading = int(token.tag[1]), title
        elif token.level == 1 and token.type == "list_item_open":
            parts[-1].items.append((start, stop))
    return parts


def _statements(source: _Source, section: list[_Part]) -> Iterator[tuple[str, str]]:
    """Each with the lead-in of its list. Code and tables go with what stands before them."""
    spans: list[tuple[str, int, int, bool]] = []
    for part in section:
        text = source.lines(part.start, part.stop)
        if part.kind == "hr" or _COMMENT.fullmatch(text) or _ONLY_IMPORTS.fullmatch(text):
            continue
        lead, start, stop, is_item = spans[-1] if spans else ("", 0, 0, False)
        before = source.lines(start, stop)
        leads_in = before.rstrip("*_").endswith(":") and not is_item
        limit = _WHOLE_CHARS_MAX if part.kind == "ordered_list_open" else _LIST_CHARS_MAX
        whole = not part.items or (len(text) <= limit and (leads_in or limit > _LIST_CHARS_MAX))
        if spans and whole and (leads_in or part.kind in _ATTACHED or _GOES_ON.match(text)):
            spans[-1] = lead, start, part.stop, False
        elif whole:
            spans.append(("", part.start, part.stop, False))
        else:
            lead = ""
            if leads_in and len(before) <= _LEAD_CHARS_MAX:
                lead = source.keeping_level(" ".join(before.split()), start, stop)
                spans.pop()
            spans += ((lead, *item, True) for item in part.items)
    for lead, start, stop, is_item in spans:
        text = source.lines(start, stop)
        if is_item:
            text = dedent(_BULLET.sub(lambda bullet: " " * len(bullet[0]), text))
        yield lead, source.keeping_level(text.strip(), start, stop)
