"""Backups, exports, and what takes the space."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import Choices, FilePath, Params, Time, Write

ExportFormat = Literal["jsonl", "markdown"]
ExportKind = Literal["fact", "rule", "pin", "session"]


class Copied(Struct, kw_only=True):
    """The copy holds what was stored through the commit `seq`."""

    seq: int
    size_bytes: int


class Backup(Write[Copied], kw_only=True):
    """Copy the store to a new folder, checking every commit. Writes go on meanwhile."""

    method = "backup"
    path: FilePath

    def waits(self) -> bool:
        return True


class Export(Write[Copied], kw_only=True):
    """Write memories and sessions to a new file. `session.import` reads it back.

    Of `markdown`, that reads only the memories. `project` (any folder of it), `kinds` and `after`
    narrow it to memories as they are now and whole sessions, by their last change.
    """

    method = "export"
    path: FilePath
    format: ExportFormat = "jsonl"
    project: FilePath | None = None
    kinds: Choices[ExportKind] | None = None
    after: Time | None = None

    def waits(self) -> bool:
        return True


class Share(Struct):
    """`chars` is the size of the text as it was said. A fork's copies count for it too."""

    name: str
    entries: int
    chars: int


class Space(Struct, kw_only=True):
    """`parts` are in bytes, and add up to `size_bytes`. The shares are the ten largest."""

    store: str
    size_bytes: int
    free_bytes: int
    parts: dict[str, int]
    projects: list[Share]
    sessions: list[Share]


class Storage(Params[Space]):
    """What takes the store's space."""

    method = "storage"
