"""The files behind a transcript's path, which may name one of many sessions in a file."""

from recalld.core.host.watch import Version, version_of
from recalld_harnesses.shared import stores

Versions = tuple[Version | None, ...]


def versions_of(path: str) -> Versions:
    return tuple(map(version_of, stores.files_of(path)))


def size_of(path: str) -> int:
    return sum(each.size for each in versions_of(path) if each)
