"""Large texts as references. The text itself stays where it is, in its entry. Pure."""

import hashlib
import re
from collections.abc import Iterator

from recalld_protocol import context, tools

MATCHES_MAX = 12
_MATCH_CHARS = 400
_READ_CHARS = 8000
_ERROR_LINE_CHARS = 200
_HASH_DIGITS = 12
_ERROR = re.compile(
    r"error\b|\bfail(?:ed|ure)?\b|\bfatal\b|\bpanic|exception\b|\btraceback\b", re.IGNORECASE
)


def name_of(entry: str, whole: str) -> str:
    return f"{hashlib.sha256(whole.encode()).hexdigest()[:_HASH_DIGITS]}:{entry}"


def entry_of(artifact: str) -> str:
    return artifact.partition(":")[2]


def reference(artifact: str, text: str, chars: int) -> str:
    """About `chars` of the text: its head, its tail, and the errors between them."""
    head, tail = _head(text, chars * 2 // 5), _head(text[::-1], chars * 2 // 5)[::-1]
    middle = text[len(head) : len(text) - len(tail)]
    errors = list(_errors(middle, head.count("\n") + 1, chars - len(head) - len(tail)))
    gap = (
        f"[{len(middle):,} of {len(text):,} characters left out."
        f" {tools.Artifact.tool} searches or reads all {len(text.split(chr(10))):,} lines:"
        f' artifact "{artifact}".{" Errors among them:" * bool(errors)}]'
    )
    return "\n".join(filter(None, (head.rstrip("\n"), gap, *errors, "[…]" * bool(errors), tail)))


def search(text: str, query: str, first: int) -> context.ArtifactMatches:
    """Without a query every line matches, and a page ends by its size."""
    lines, pattern = text.split("\n"), re.compile(re.escape(query), re.IGNORECASE)
    matches: list[context.ArtifactMatch] = []
    room = _READ_CHARS
    for number, line in enumerate(lines[first - 1 :], start=first):
        if not (found := pattern.search(line)):
            continue
        shown = _near(line, found.start(), _MATCH_CHARS + len(query) if query else _READ_CHARS)
        if matches and (len(shown) >= room or (query and len(matches) == MATCHES_MAX)):
            return context.ArtifactMatches(matches=matches, lines=len(lines), next_line=number)
        matches.append(context.ArtifactMatch(number, shown))
        room -= len(shown) + 1
    return context.ArtifactMatches(matches=matches, lines=len(lines), next_line=None)


def _head(text: str, chars: int) -> str:
    """It ends with a whole line, unless that would lose half of it."""
    end = text.rfind("\n", chars // 2, chars)
    return text[: end if end > 0 else chars]


def _errors(text: str, first: int, room: int) -> Iterator[str]:
    for number, line in enumerate(text.split("\n"), start=first):
        if found := _ERROR.search(line):
            shown = f"line {number}: {_near(line, found.start(), _ERROR_LINE_CHARS)}"
            if (room := room - len(shown)) < 0:
                return
            yield shown


def _near(line: str, position: int, chars: int) -> str:
    start = max(0, min(position - chars // 4, len(line) - chars))
    return f"{'…' * bool(start)}{line[start : start + chars]}{'…' * (start + chars < len(line))}"
