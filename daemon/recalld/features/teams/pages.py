"""What a member writes to a team's space.

An *item* is one memory or session of one member. A body holds all of an item, and replaces the
bodies before it. Pages announce bodies and erasures, and hold no text but their writer's names.
"""

import hashlib
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Classification, Count, Name, Note, Time
from recalld_protocol.memory import Kind, Status

ItemKind = Literal["memory", "session"]
NAME_CHARS_MAX = 64
# What is stored may exceed a request's limits, since masks can be longer than what they hide.
Content = Annotated[str, Meta(max_length=4 * limits.MEMORY_CHARS_MAX)]
Tags = Annotated[list[Note], Meta(max_length=2 * limits.TAGS_MAX)]


class Item(NamedTuple):
    """`source` is its id in its author's store."""

    team: str
    member: str
    kind: ItemKind
    source: str

    def id_here(self, generation: int) -> str:
        """No choice of `source` gives the id of something that another person wrote."""
        digest = digest_of(*self, generation)
        return f"m_{digest[:16]}" if self.kind == "memory" else f"team-{digest}"


class Change(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """It erases the item's lower generations. Without a `body`, it is only that: a tombstone.

    Of one generation, the body with the highest `version` counts. `keys` is a digest of the ids
    that a session's body holds.
    """

    kind: ItemKind
    source: str
    generation: Count = 0
    body: Annotated[str, Meta(pattern=r"\A[0-9a-f]{24}\Z")] | None = None
    version: Count = 0
    keys: Name | None = None


class Page(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """`read` has the page counts that its writer has reached since its last page.

    It has carried out all erasures in those pages, and could not read the objects in `unreadable`.
    It `replaces` the origin that its store had before it was restored or rejoined.
    `voucher` proves whose origin it is, and `sealed_for` is the id of the key that was in use.
    """

    name: Annotated[str, Meta(min_length=1, max_length=NAME_CHARS_MAX)]
    machine: Note
    at: Time
    voucher: bytes
    sealed_for: Name
    replaces: Name | None = None
    read: dict[str, Count] = {}
    changes: list[Change] = []
    unreadable: list[Name] = []


class SharedMemory(Struct, tag="memory", kw_only=True):
    """It has no key and no priority, which could push out another member's memory."""

    content: Content
    kind: Kind
    status: Status
    classification: Classification
    tags: Tags
    created_at: Time
    updated_at: Time


class Exchange(Struct):
    """`id` is the key of the entry that has the conclusion, in its author's store."""

    id: Name
    at: Time
    request: Content
    conclusion: Content


class SharedSession(Struct, tag="session"):
    exchanges: list[Exchange]


Body = SharedMemory | SharedSession


def body_name(origin: str, token: str) -> str:
    return f"{origin}/b{token}"


def keys_of(exchanges: list[Exchange]) -> str:
    return digest_of(*(each.id for each in exchanges))


def digest_of(*identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:24]
