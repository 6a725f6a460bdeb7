"""The tools of pi-memoria, epimetheus and DS4, under their own names and arguments.

Each `stands_for` one of recalld's tools, and is switched off with it.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from recalld_protocol import limits, tools
from recalld_protocol.common import Classification, Count, Name, Note, Positive, Query
from recalld_protocol.memory import Content, Priority
from recalld_protocol.migration import OldTool
from recalld_protocol.recall import Budget
from recalld_protocol.tags import FilterTags, Match, Tags

# A pattern for all of their tools, whose results quote memory just as recalld's do.
OLD_TOOL_NAMES = (
    r"^(?:memoria|hindsight|context_history)_|^context_(?:persistence|artifact_search)$"
)

_Page = Annotated[int, Meta(ge=1, le=100)]


def memory_id(given: str) -> str:
    """A memory of pi-memoria keeps its id, but for the h_ of a rule's."""
    return f"m_{given[2:]}" if given.startswith(("h_", "m_")) else f"m_{given}"


class Alias(tools.Tool, kw_only=True):
    family: ClassVar[OldTool]
    stands_for: ClassVar[str]


class MemoriaAdd(Alias, kw_only=True):
    """Save a fact for all projects, or with store hot a one-line rule for every session."""

    tool, family, stands_for = "memoria_add", "memoria", tools.Remember.tool
    content: Content
    store: Literal["long_term", "hot"] | None = None
    tags: Tags | None = None
    source: Note | None = None
    priority: Priority | None = None


class MemoriaEdit(Alias, kw_only=True):
    """Change the given fields of a memory."""

    tool, family, stands_for = "memoria_edit", "memoria", tools.Edit.tool
    id: Name
    content: Content | None = None
    tags: Tags | None = None
    source: Note | None = None
    priority: Priority | None = None
    expected_revision: Positive | None = None
    expected_content: Content | None = None


class MemoriaDelete(Alias, kw_only=True):
    """Remove a memory. The user can restore it."""

    tool, family, stands_for = "memoria_delete", "memoria", tools.Forget.tool
    id: Name
    expected_revision: Positive | None = None
    expected_content: Content | None = None


class MemoriaSearch(Alias, kw_only=True):
    """Search saved memories by their words, list them without a query, or read one by id."""

    tool, family, stands_for = "memoria_search", "memoria", tools.Search.tool
    read_only = True
    query: Query | None = None
    id: Name | None = None
    mode: Literal["any", "all", "phrase", "literal"] | None = None
    limit: _Page | None = None
    offset: Count | None = None
    text_offset: Count | None = None
    tags: Tags | None = None
    expand_aliases: bool | None = None


class MemoriaSessions(Alias, kw_only=True):
    """Search the past sessions of all projects, or read the entry at a cited path and line."""

    tool, family, stands_for = "memoria_sessions", "memoria", tools.Sessions.tool
    read_only = True
    action: Literal["search", "read"] | None = None
    query: Query | None = None
    mode: Literal["literal", "any", "all"] | None = None
    role: Literal["user", "assistant", "toolResult"] | None = None
    after: str | None = None
    before: str | None = None
    limit: _Page | None = None
    offset: Count | None = None
    timeout_ms: Positive | None = None
    path: str | None = None
    line: Positive | None = None
    text_offset: Count | None = None


class HindsightRetain(Alias, kw_only=True):
    """Save a fact for this project."""

    tool, family, stands_for = "hindsight_retain", "hindsight", tools.Remember.tool
    content: Content
    tags: Tags | None = None
    metadata: dict[str, str] | None = None


class HindsightRecall(Alias, kw_only=True):
    """Search saved memories and earlier conversations, best first."""

    tool, family, stands_for = "hindsight_recall", "hindsight", tools.Search.tool
    read_only = True
    query: Query
    tags: FilterTags | None = None
    tagsMatch: Match | None = None
    types: list[Literal["world", "experience", "observation"]] | None = None
    budget: Budget | None = None


class HindsightReflect(Alias, kw_only=True):
    """Answer a question from memory, with citations."""

    tool, family, stands_for = "hindsight_reflect", "hindsight", tools.Reflect.tool
    read_only = True
    query: Query
    tags: FilterTags | None = None
    tagsMatch: Match | None = None
    budget: Budget | None = None


class HindsightSetExtraContext(Alias, kw_only=True):
    """Set the caveat on all that is recalled from this session. Empty text says it needs none."""

    tool, family, stands_for = "hindsight_set_extra_context", "hindsight", tools.Session.tool
    text: Note


class HindsightGetExtraContext(Alias, kw_only=True):
    """Show this session's caveat."""

    tool, family, stands_for = "hindsight_get_extra_context", "hindsight", tools.Session.tool
    read_only = True


class ContextPersistence(Alias, kw_only=True):
    """List, find or change pins and memories. Change one only when the user asks; they confirm it.
    To change one, give its id, and as targetRevision the revision that a listing showed.
    """

    tool, family, stands_for = "context_persistence", "ds4", tools.Remember.tool
    action: Literal[
        "pins_list",
        "pins_find",
        "pin_add",
        "pin_supersede",
        "pin_unpin",
        "memory_list",
        "memory_find",
        "memory_add",
        "memory_supersede",
        "memory_invalidate",
        "memory_expire",
        "memory_sources",
        "memory_source_exclude",
        "memory_source_include",
    ]
    scope: Literal["session", "branch", "project"] | None = None
    id: Name | None = None
    targetRevision: Name | None = None
    content: Content | None = None
    key: Name | None = None
    query: Query | None = None
    reason: Note | None = None
    classification: Classification | None = None
    activeOnly: bool | None = None
    maxResults: _Page | None = None


class ContextArtifactSearch(Alias, kw_only=True):
    """Find literal text in a large result that was shortened, by the reference that it gives."""

    tool, family, stands_for = "context_artifact_search", "ds4", tools.Artifact.tool
    read_only = True
    artifactId: str
    query: Query
    maxMatches: _Page | None = None


ALIASES: dict[str, type[Alias]] = {each.tool: each for each in Alias.__subclasses__()}


def source_of(metadata: dict[str, str] | None) -> str | None:
    """What `hindsight_retain` takes as metadata is a memory's source here."""
    source = "; ".join(f"{name}: {value}" for name, value in (metadata or {}).items())
    return source[: limits.NOTE_CHARS_MAX] or None
