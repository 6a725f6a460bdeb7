"""A memory of another tool, on its way in."""

import hashlib
from datetime import UTC, datetime

from msgspec import Struct

from recalld_protocol.common import Classification, Name, Note
from recalld_protocol.memory import DEFAULT_PRIORITY, Content, Kind, Priority, Scope, Status
from recalld_protocol.tags import Tags


class Draft(Struct, kw_only=True):
    """What the other tool's user wrote, with recalld's limits on it."""

    content: Content
    tags: Tags = []
    priority: Priority = DEFAULT_PRIORITY
    key: Name | None = None
    source: Note | None = None
    classification: Classification = "normal"


class Item(Struct, kw_only=True):
    """Its `id` follows from the other tool's, so that a second run finds it. Without one, its
    text does. `where` is for the user, and holds none of the text.
    """

    where: str
    id: str | None
    kind: Kind
    draft: Draft
    created_at: datetime | None = None
    updated_at: datetime | None = None
    status: Status = "active"
    reason: str | None = None
    superseded_by: str | None = None
    scope: Scope = "global"
    session: str | None = None
    entry: str | None = None
    cwd: str | None = None


def derived_id(*names: str) -> str:
    return f"m_{hashlib.sha256(chr(0).join(names).encode()).hexdigest()[:16]}"


def in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
