"""An export for reading: the memories as they are now, and each session's active branch.

A comment before each memory's text holds the rest of it, so that the memories can be imported.
"""

import re
from collections.abc import Iterator
from functools import partial

import apsw
import msgspec
from msgspec.structs import asdict, replace

from recalld.core.log import lines
from recalld.features.archive.exports import CutShort, Row, check_format
from recalld.features.archive.selection import Selection
from recalld.features.memory import queries as memories
from recalld.features.memory.events import Added
from recalld.features.sessions import content, description
from recalld.features.sessions import queries as sessions
from recalld_harnesses.shared.transcript import NotATranscript
from recalld_protocol import limits
from recalld_protocol.entries import Block, Image, Text
from recalld_protocol.memory import Memory

_BACKTICKS = re.compile("`+")
_OPENING = re.compile(r"<!-- recalld\.export (\d{1,9}) -->")
_RECORD = re.compile(r"<!-- (\{.*) -->")
_FENCE = re.compile("`{3,}")
_SESSIONS = "## Sessions"


def written(db: apsw.Connection, selection: Selection) -> Iterator[str]:
    yield f"<!-- recalld.export {lines.FORMAT} -->\n\n# recalld\n\n## Memories\n"
    current = memories.select(db, "WHERE current ORDER BY born")
    yield from map(_memory, filter(selection.has_memory, current))
    yield f"\n{_SESSIONS}\n"
    for session in sessions.select(db, "WHERE size ORDER BY started_at, num"):
        about = session.about
        if not selection.has_session(
            description.project_of(about), about.folder, session.updated_at or 0
        ):
            continue
        facts = _facts(about.session, about.harness, about.cwd, about.branch, *about.tags)
        yield f"\n### {_facts(about.name or about.session)}\n\n{facts}\n"
        for entry in sessions.entries(db, session, 1, 0, active_only=True):
            author = f" {_facts(entry.author)}" if entry.author else ""
            yield f"\n**{entry.role}**{author}, {entry.at:%Y-%m-%d %H:%M} UTC\n"
            yield from map(_block, entry.blocks)


def is_export(start: bytes) -> bool:
    return bool(_OPENING.match(start.decode("utf-8-sig", "replace").lstrip()))


def read(path: str) -> Iterator[Row]:
    """An event for each memory. The sessions lack too much to be recorded again."""
    with open(path, encoding="utf-8-sig") as file:
        rows = enumerate(iter(partial(file.readline, limits.EXPORT_LINE_BYTES_MAX), ""), 1)
        try:
            yield from _memories(rows)
            if any(row.strip() for _, row in rows):
                yield None, "its sessions are only for reading; an export in JSON Lines has them"
        except UnicodeDecodeError:
            raise NotATranscript("it is not UTF-8") from None


def _memories(rows: Iterator[tuple[int, str]]) -> Iterator[Row]:
    record = None
    for number, row in rows:
        if (row := row.strip()) == _SESSIONS:
            break
        if opening := _OPENING.fullmatch(row):
            check_format(int(opening[1]))
        elif comment := _RECORD.fullmatch(row):
            record = comment[1]
        elif fence := _FENCE.match(row):
            yield number, _event(record, _until(fence[0], rows))
            record = None
    if record:
        raise CutShort


def _until(fence: str, rows: Iterator[tuple[int, str]]) -> str:
    """Of a text that is too long, only enough to tell."""
    text = ""
    for _, row in rows:
        if row.strip() == fence:
            return text.removesuffix("\n")
        if len(text) <= limits.MEMORY_CHARS_MAX + 1:
            text += row
    raise CutShort


def _event(record: str | None, text: str) -> bytes | str:
    if len(text) > limits.MEMORY_CHARS_MAX:
        return f"it is over the limit of {limits.MEMORY_CHARS_MAX} characters"
    try:
        memory = msgspec.json.decode(record or "", type=Memory)
    except (ValueError, RecursionError):
        return "the comment before this text is missing or damaged"
    return msgspec.json.encode(Added(memory=replace(memory, content=text)))


def _memory(memory: Memory) -> str:
    place = memory.project if memory.scope == "project" else memory.scope
    standing = f"{memory.kind}, {memory.status}, {memory.classification}"
    facts = _facts(place, memory.author, memory.key, memory.source, *memory.tags)
    rest = asdict(replace(memory, content=""))
    rest = {name: value for name, value in rest.items() if value not in (None, (), msgspec.UNSET)}
    # Nothing in the record may end the comment.
    record = msgspec.json.encode(rest).decode().replace(">", "\\u003e")
    return (
        f"\n### {_facts(memory.id)}\n\n{standing}, {memory.updated_at:%Y-%m-%d}: {facts}\n"
        f"\n<!-- {record} -->\n{_fenced(memory.content)}"
    )


def _block(block: Block) -> str:
    if isinstance(block, Image):
        return "\n(An image, which was not stored.)\n"
    kind = "" if isinstance(block, Text) else str(block.__struct_config__.tag)
    return _fenced(content.text_of(block), kind)


def _fenced(text: str, kind: str = "") -> str:
    fence = _delimiter(text).ljust(3, "`")
    return f"\n{fence}{kind}\n{text}\n{fence}\n"


def _facts(*values: str | None) -> str:
    single = (" ".join(value.split()) for value in values if value)
    return ", ".join(f"{_delimiter(text)} {text} {_delimiter(text)}" for text in single)


def _delimiter(text: str) -> str:
    """Longer than any run in the text, so that nothing in it becomes a heading, link or tag."""
    return "`" * (max(map(len, _BACKTICKS.findall(text)), default=0) + 1)
