"""An export for reading: the memories as they are now, and each session's active branch."""

import re
from collections.abc import Iterator

import apsw

from recalld.memory import queries as memories
from recalld.sessions import content
from recalld.sessions import queries as sessions
from recalld_protocol.entries import Block, Image, Text
from recalld_protocol.memory import Memory

_BACKTICKS = re.compile("`+")


def written(db: apsw.Connection) -> Iterator[str]:
    yield "# recalld\n\n## Memories\n"
    for memory in memories.select(db, "WHERE current AND status != 'deleted' ORDER BY born"):
        yield _memory(memory)
    yield "\n## Sessions\n"
    for session in sessions.select(db, "WHERE size ORDER BY started_at, num"):
        about = session.about
        facts = _facts(about.session, about.harness, about.cwd, about.branch, *about.tags)
        yield f"\n### {_facts(about.name or about.session)}\n\n{facts}\n"
        for entry in sessions.entries(db, session, 1, 0, active_only=True):
            author = f" {_facts(entry.author)}" if entry.author else ""
            yield f"\n**{entry.role}**{author}, {entry.at:%Y-%m-%d %H:%M} UTC\n"
            yield from map(_block, entry.blocks)


def _memory(memory: Memory) -> str:
    place = memory.project if memory.scope == "project" else memory.scope
    standing = f"{memory.kind}, {memory.status}, {memory.classification}"
    facts = _facts(place, memory.key, memory.source, *memory.tags)
    return (
        f"\n### {_facts(memory.id)}\n\n{standing}, {memory.updated_at:%Y-%m-%d}: {facts}\n"
        f"{_fenced(memory.content)}"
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
