"""Files that hold many sessions. One of those has the path `FILE/KEY`, which no file can have."""

import os


def path_of(file: str, key: str) -> str:
    return os.path.join(file, key.replace("%", "%25").replace("/", "%2F"))


def split(path: str) -> tuple[str, str | None]:
    """The file, and the session's key if the file holds many."""
    file, key = os.path.split(path)
    key = key.replace("%2F", "/").replace("%25", "%")
    return (file, key) if os.path.isfile(file) else (path, None)


def files_of(path: str) -> list[str]:
    """Those that change when the session does. SQLite writes to a log beside its database."""
    file, key = split(path)
    return [file] if key is None else [file, f"{file}-wal"]
