"""A memory of another tool, on its way in, and what keeps one out."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from recalld.core.host.causes import cause_of
from recalld_protocol.common import Classification, Name, Note
from recalld_protocol.memory import DEFAULT_PRIORITY, Content, Kind, Priority, Scope, Status
from recalld_protocol.migration import Left
from recalld_protocol.tags import Tags

FILE_BYTES_MAX = 2**20


class LegacyDraft(Struct, kw_only=True):
    """What the other tool's user wrote, with recalld's limits on it."""

    content: Content
    tags: Tags = []
    priority: Priority = DEFAULT_PRIORITY
    key: Name | None = None
    source: Note | None = None
    classification: Classification = "normal"


class LegacyMemory(Struct, kw_only=True):
    """Its `id` follows from the other tool's, so that a second run finds it. Without one, its
    text does. `where` is for the user, and holds none of the text.
    """

    where: str
    id: str | None
    kind: Kind
    draft: LegacyDraft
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


def text_of(path: Path) -> str:
    if path.stat().st_size > FILE_BYTES_MAX:
        raise ValueError(f"it is over the limit of {FILE_BYTES_MAX:,} bytes")
    return path.read_text(encoding="utf-8-sig")


def unreadable(path: Path, error: Exception) -> Left:
    return Left(str(path), f"It cannot be read: {cause_of(error)}.", failed=True)


def misfit(where: str, error: Exception) -> Left:
    return Left(where, f"It does not fit: {error}.", failed=True)
