"""The facts that `hindsight_retain` saved and epimetheus has yet to send: a file for each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from recalld.core import tags
from recalld.features.legacy.items import (
    LegacyDraft,
    LegacyMemory,
    derived_id,
    in_utc,
    misfit,
    text_of,
    unreadable,
)
from recalld_harnesses.pi import forks
from recalld_protocol import aliases
from recalld_protocol.migration import Left

# recalld stamps its own.
_AUTOMATIC = tuple(f"{name}:" for name in (*tags.AUTOMATIC, "store_method"))


class _Queued(Struct, rename="camel"):
    content: str
    timestamp: datetime
    tags: list[str] = []
    metadata: dict[str, str] | None = None
    session_id: str | None = None
    session_cwd: str | None = None


def read(folders: Sequence[Path], session_files: Sequence[Path]) -> Iterator[LegacyMemory | Left]:
    """A flush that broke off has left its files one folder further down, beside `.claim.json`."""
    queued = (path for folder in folders for path in folder.glob("queue/*/tool/**/*.json"))
    if paths := sorted(path for path in queued if not path.name.startswith(".")):
        sessions = set(_session_ids(session_files))
        yield from (_item(path, sessions) for path in paths)


def _item(path: Path, sessions: set[str]) -> LegacyMemory | Left:
    try:
        saved = msgspec.json.decode(text_of(path), type=_Queued)
    except (OSError, ValueError, RecursionError) as error:
        return unreadable(path, error)
    written = {
        "content": saved.content,
        "tags": [tag for tag in saved.tags if not tag.startswith(_AUTOMATIC)],
        "source": aliases.source_of(saved.metadata),
    }
    try:
        draft, at = msgspec.convert(written, LegacyDraft), in_utc(saved.timestamp)
    except (ValueError, OverflowError) as error:
        return misfit(str(path), error)
    return LegacyMemory(
        where=str(path),
        id=derived_id("epimetheus", path.stem),
        kind="fact",
        draft=draft,
        created_at=at,
        scope="project" if saved.session_cwd else "global",
        # The fact outlives its session's file.
        session=saved.session_id if saved.session_id in sessions else None,
        cwd=saved.session_cwd or None,
    )


def _session_ids(files: Sequence[Path]) -> Iterator[str]:
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            if header := forks.opening(file):
                yield header.id
