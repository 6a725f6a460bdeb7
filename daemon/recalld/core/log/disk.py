"""The few file operations on which durability rests."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from recalld.core.host import platform
from recalld.core.log.errors import SyncFailed


def write_all(descriptor: int, data: bytes) -> None:
    remaining = memoryview(data)
    while remaining:
        remaining = remaining[os.write(descriptor, remaining) :]


def sync(descriptor: int) -> None:
    try:
        platform.sync_data(descriptor)
    except OSError as error:
        raise SyncFailed(f"Syncing a file failed: {error.strerror}") from error


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        platform.sync_folder(descriptor)
    except OSError as error:
        raise SyncFailed(f"Syncing {folder} failed: {error.strerror}") from error
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    sync_folder(folder.parent)


def write_file(path: Path, data: bytes) -> None:
    with drafting(path) as write:
        write(data)


@contextmanager
def drafting(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Create or replace a file, so that after a crash it is whole or as it was."""
    draft = path.with_name(f".{path.name}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        yield partial(write_all, descriptor)
        sync(descriptor)
        rename(draft, path)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def overwrite(path: Path, data: bytes) -> None:
    """For a file that is held open elsewhere, and whose content may be lost."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        truncate(descriptor, 0)
        write_all(descriptor, data)
        sync(descriptor)
    finally:
        os.close(descriptor)


def truncate(file: int | Path, size: int) -> None:
    os.truncate(file, size)


def rename(source: Path, target: Path) -> None:
    """Durable once the target's folder is synced."""
    os.rename(source, target)


def remove(*paths: Path) -> None:
    """Remove files and whole folders durably. One that is missing is no error."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in {path.parent for path in paths}:
        sync_folder(folder)


def exchange(first: Path, second: Path) -> None:
    platform.swap_files(first, second)
    sync_folder(first.parent)
    sync_folder(second.parent)


def link(files: Iterable[Path], folder: Path) -> None:
    """Give the files second names in `folder`, which takes no space."""
    for file in files:
        os.link(file, folder / file.name)
    sync_folder(folder)
