"""The messages of a session, and the hits that cite them."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from recalld_protocol import limits
from recalld_protocol.common import Classification, Count, Name, Time

Role = Literal["user", "assistant", "tool"]
HitKind = Literal["fact", "rule", "pin", "entry", "observation", "world", "experience"]


class _Block(Struct, tag_field="type", omit_defaults=True):
    pass


class Text(_Block, tag="text"):
    text: str


class Thinking(_Block, tag="thinking"):
    text: str


class Summary(_Block, tag="summary"):
    """What a harness wrote in place of earlier entries, or of an abandoned branch."""

    text: str
    compaction: bool = False


class ToolCall(_Block, tag="tool_call"):
    id: str
    name: str
    arguments: Any = None


class ToolResult(_Block, tag="tool_result"):
    """`name` is the tool's. If it is missing, the nearest earlier call with that id gives it."""

    call_id: str
    text: str
    is_error: bool = False
    name: str | None = None


class Image(_Block, tag="image"):
    """Stands for an image. The pixels are never stored."""

    media_type: str = "image"
    size_bytes: Count = 0


Block = Text | Thinking | Summary | ToolCall | ToolResult | Image


class Entry(Struct, kw_only=True, omit_defaults=True):
    """A missing `parent` means the previous entry; null starts a new root."""

    id: Name
    parent: Name | UnsetType | None = UNSET
    at: Time
    role: Role
    author: Name | None = None
    blocks: Annotated[list[Block], Meta(max_length=limits.ENTRY_BLOCKS_MAX)]


class Hit(Struct, kw_only=True, omit_defaults=True):
    """An excerpt of a memory or observation (`id`), or of an entry (`session` and `entry`).

    `labels` warn the reader, as `abandoned` and `superseded` do. `parts` add up to `score`.
    `context` is the extra context of the entry's session. A hit from the shared bank is
    labelled `remote`, and whatever its kind has only an `id`, which starts with `bank:`.
    `support` counts an observation's sources. `handle` is a short name for the entry, which
    `id.resolve` follows. `request` is the start of what the user had asked for when it was said.
    """

    text: str
    kind: HitKind
    at: Time
    id: str | None = None
    session: str | None = None
    entry: str | None = None
    handle: str | None = None
    role: Role | None = None
    author: str | None = None
    harness: str | None = None
    project: str | None = None
    branch: str | None = None
    path: str | None = None
    line: int | None = None
    context: str | None = None
    classification: Classification = "normal"
    support: int | None = None
    request: str | None = None
    labels: list[str] = []
    score: float | None = None
    parts: dict[str, float] | None = None
