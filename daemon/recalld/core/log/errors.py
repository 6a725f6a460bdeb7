from pathlib import Path


class LogUnusable(Exception):
    """The log must not be opened. Starting again will not help."""


class Damaged(LogUnusable):
    def __init__(self, path: Path, offset: int, cause: str) -> None:
        super().__init__(
            f"{path} is damaged at byte {offset}: {cause}. Nothing was changed. "
            "`recalld verify` lists all damage. `recalld recover` salvages the rest, "
            "and `recalld restore` puts a backup in its place."
        )
        self.path = path
        self.offset = offset
        self.cause = cause


class NewerFormat(LogUnusable):
    def __init__(self, found: str) -> None:
        super().__init__(
            f"This store was written by a newer recalld ({found}). Nothing was changed. "
            "Upgrade recalld to open it."
        )


class SyncFailed(Exception):
    """After a failed sync nobody knows what is on the disk, so the daemon must stop."""


class StoreLost(Exception):
    """The store's paths may lead to another daemon's files, so this one must stop at once."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} was removed, moved or replaced while the daemon ran. "
            "It has stopped, and the next start opens what is there."
        )
