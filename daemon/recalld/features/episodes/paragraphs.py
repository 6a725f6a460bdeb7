"""A message as paragraphs of plain text, and the runs of them that can be read alone. Pure.

Sentences picked from all over an answer lose what they refer to. A paragraph keeps its heading, and
a list keeps the line that announces it.
"""

import re
from collections.abc import Iterator, Sequence

from recalld.features.episodes import excerpts, topics

RUN_CHARS = 460

_READ_CHARS = 8000
_CODE_CHARS_MAX = 120
_HEADING_CHARS_MAX = 70
_TOPICS_MIN = 3
_ITEM_WORDS_MIN = 7

_FENCED = re.compile(r"^[ \t]*```.*\n((?s:.*?))(?:^[ \t]*```|\Z)", re.MULTILINE)
_HEADING = re.compile(r"#+ .*|(?:\d+\. )?\*\*[^*]+\*\*:?")
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s|\s+\S|\|")
_WRAPPED = re.compile(r"(?<=[\w,])\n[ \t]*(?=[a-z(])")
_TABLE_HEAD = re.compile(r"^\|.*\n\|[-|: ]+$", re.MULTILINE)
_RULE = re.compile(r"[-|:=_*\s]+")
_SAYS_NOTHING = re.compile(
    r"(?:summary|overview|context|changes?|made|key|of|the|what|was|i|done|changed|details|results?"
    r"|implementation|complete|files?|modified|notes?|analysis|\W)*",
    re.IGNORECASE,
)
_CHECKS = re.compile(r"verifi(?:ed|cation)|test results|next steps", re.IGNORECASE)


def of(message: str) -> list[str]:
    """Without lead-ins, questions, long code and reports of checks."""
    text = _TABLE_HEAD.sub("", _FENCED.sub(_inline, message[:_READ_CHARS]))
    found = []
    for heading, lines in _blocks(_WRAPPED.sub(" ", text)):
        if not _CHECKS.fullmatch(heading):
            found += _packed(heading, _pieces(lines))
    return [each for each in found if len(topics.of(each)) >= _TOPICS_MIN]


def runs(paragraphs: Sequence[str]) -> Iterator[range]:
    """From each paragraph on, as many as fit."""
    for start in range(len(paragraphs)):
        stop, room = start + 1, RUN_CHARS - len(paragraphs[start])
        while stop < len(paragraphs) and (room := room - len(paragraphs[stop]) - 1) >= 0:
            stop += 1
        yield range(start, stop)


def _inline(fenced: re.Match[str]) -> str:
    """A short command or message is often the point, and goes on with the line before it."""
    code = " ".join(fenced[1].split())
    return f"  `{code}`" if 0 < len(code) <= _CODE_CHARS_MAX and "`" not in code else "\n"


def _blocks(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each line of prose with the items below it. The first after a heading has that."""
    heading, lines = "", list[str]()
    for line in text.splitlines():
        if not line.strip() or _RULE.fullmatch(line):
            continue
        titles = len(line) <= _HEADING_CHARS_MAX and _HEADING.fullmatch(line.strip())
        if lines and (titles or not _ITEM.match(line)):
            yield heading, lines
            heading, lines = "", []
        if titles:
            title = excerpts.plain(line).rstrip(":")
            heading = "" if _SAYS_NOTHING.fullmatch(title) else title
        else:
            lines.append(line)
    if lines:
        yield heading, lines


def _pieces(lines: Sequence[str]) -> list[str]:
    """Sentences and items, each ending in a mark."""
    found = []
    for line in lines:
        item = bool(_ITEM.match(line))
        cells = line.split("|") if line.startswith("|") else [line]
        for sentence in excerpts.split(excerpts.plain(" – ".join(filter(str.strip, cells)))):
            # A list with an item left out would say something else.
            listed = item and len(sentence.split()) >= _ITEM_WORDS_MIN
            told = sentence and excerpts.is_told(sentence) and (item or excerpts.is_prose(sentence))
            if listed or told:
                found.append(sentence if sentence[-1] in ".:;!?" else sentence + ".;"[item])
    while found and found[-1].endswith(":"):
        found.pop()
    return found


def _packed(heading: str, pieces: Sequence[str]) -> list[str]:
    """What is too long for one paragraph goes on in another, under the same heading."""
    opening = heading + ":" * (heading[-1:] not in ("", "?", ".", "!"))
    packed = [opening]
    for piece in pieces:
        if packed[-1] != opening and len(packed[-1]) + len(piece) >= RUN_CHARS:
            packed.append(opening)
        packed[-1] = f"{packed[-1]} {piece}".lstrip()
    whole = (re.sub("[:;]$", ".", each) for each in packed if each != opening)
    return [excerpts.clipped(each, RUN_CHARS) for each in whole]
