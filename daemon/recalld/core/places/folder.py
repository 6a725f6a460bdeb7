"""The files of this machine, which may be a mount or be kept by a program such as Syncthing."""

import errno
import os
import stat
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from recalld.core.host import platform


class LocalFiles:
    """Files get the user's usual permissions, since a team may share the folder."""

    def entries(self, folder: PurePosixPath) -> Generator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield f"{entry.name}/"
                elif entry.is_file(follow_symlinks=False):
                    yield entry.name

    def read(self, path: PurePosixPath, admit: Callable[[int], None]) -> bytes | None:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
        with open(path, "rb") as file:
            admit(size := os.fstat(file.fileno()).st_size)
            return file.read(size)

    def write(self, path: PurePosixPath, data: bytes) -> None:
        with open(path, "xb") as file:
            file.write(data)
            file.flush()
            _sync(platform.sync_data, file.fileno())

    def rename(self, source: PurePosixPath, target: PurePosixPath) -> None:
        os.replace(source, target)

    def remove(self, paths: Sequence[PurePosixPath]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.unlink(path)

    def make_folder(self, folder: PurePosixPath) -> None:
        with suppress(FileExistsError):
            os.mkdir(folder)

    def remove_folder(self, folder: PurePosixPath) -> None:
        os.rmdir(folder)

    def sync_folder(self, folder: PurePosixPath) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(platform.sync_folder, descriptor)
        finally:
            os.close(descriptor)

    def hang_up(self) -> None:
        pass


def _sync(sync: Callable[[int], None], descriptor: int) -> None:
    try:
        sync(descriptor)
    except OSError as error:
        # Some network file systems have no such call, and write through when a file is closed.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
