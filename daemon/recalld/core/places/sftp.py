"""The files of another machine, by version 3 of SFTP (draft-ietf-secsh-filexfer-02).

A packet is its length, its type, a request id and fields. Numbers are big-endian, and a string
is its length and bytes. OpenSSH's extensions add an atomic rename and fsync; a server without
them gives neither promise. The `sftp` program cannot stand in: it reports failures only as prose.
"""

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import PurePosixPath

from recalld.core.places.errors import PlaceError
from recalld.core.places.ssh import Connection

# Every server must take this much in one request.
CHUNK_BYTES = 32_768
PACKET_BYTES_MAX = 2**18
REQUESTS_IN_FLIGHT_MAX = 64

_VERSION = 3
_RENAME, _FSYNC, _STATVFS = (
    b"posix-rename@openssh.com",
    b"fsync@openssh.com",
    b"statvfs@openssh.com",
)
_READING, _CREATING = 0x01, 0x02 | 0x08 | 0x20
_NO_ATTRIBUTES = 0
_ERRNOS = {1: errno.ENODATA, 2: errno.ENOENT, 3: errno.EACCES, 8: errno.ENOTSUP}


class _Type(IntEnum):
    INIT = 1
    VERSION = 2
    OPEN = 3
    CLOSE = 4
    READ = 5
    WRITE = 6
    LSTAT = 7
    FSTAT = 8
    OPENDIR = 11
    READDIR = 12
    REMOVE = 13
    MKDIR = 14
    RMDIR = 15
    STAT = 17
    RENAME = 18
    STATUS = 101
    EXTENDED = 200


class _Offset(int):
    """A number of 64 bits. Others have 32."""


_Field = int | bytes | PurePosixPath
_Request = tuple[_Type, *tuple[_Field, ...]]


def _encoded(field: _Field) -> bytes:
    if isinstance(field, int):
        return field.to_bytes(8 if isinstance(field, _Offset) else 4)
    return len(data := bytes(field)).to_bytes(4) + data


class _Reply:
    def __init__(self, packet: bytes, garbled: Callable[[], PlaceError]) -> None:
        self._rest = memoryview(packet)
        self._garbled = garbled
        self.type = self.number(1)

    @property
    def has_more(self) -> bool:
        return bool(self._rest)

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self._take(size))

    def string(self) -> bytes:
        return self._take(self.number())

    def attributes(self) -> tuple[int, int]:
        """A file's mode and size."""
        flags = self.number()
        size = self.number(8) if flags & 0x1 else 0
        self._take(8 if flags & 0x2 else 0)
        mode = self.number() if flags & 0x4 else 0
        self._take(8 if flags & 0x8 else 0)
        for _ in range(2 * self.number() if flags & 0x80000000 else 0):
            self.string()
        return mode, size

    def checked(self) -> "_Reply":
        if self.type == _Type.STATUS and (code := self.number()):
            if number := _ERRNOS.get(code):
                raise OSError(number, os.strerror(number))
            raise OSError(errno.EIO, "the host reports a failure, and not its cause")
        return self

    def _take(self, size: int) -> bytes:
        if size > len(self._rest):
            raise self._garbled()
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)


class _Session:
    def __init__(self, address: str, connection: Connection) -> None:
        self._address = address
        self.connection = connection
        self.extensions: set[bytes] = set()
        self._last_id = 0

    def greet(self) -> None:
        self._send(_Type.INIT, _VERSION)
        reply = self._receive()
        if (reply.type, reply.number()) != (_Type.VERSION, _VERSION):
            raise self._garbled()
        while reply.has_more:
            self.extensions.add(reply.string())
            reply.string()

    def ask(self, type: _Type, *fields: _Field) -> _Reply:
        return next(self.ask_all([(type, *fields)])).checked()

    def ask_all(self, requests: Iterable[_Request]) -> Iterator[_Reply]:
        """Unchecked replies, in the order of the requests, which do not wait for them."""
        awaited: deque[int] = deque()
        early: dict[int, _Reply] = {}

        def oldest() -> _Reply:
            while awaited[0] not in early:
                reply = self._receive()
                if (id := reply.number()) in awaited:
                    early[id] = reply
            return early.pop(awaited.popleft())

        for request in requests:
            awaited.append(self._tell(*request))
            if len(awaited) == REQUESTS_IN_FLIGHT_MAX:
                yield oldest()
        while awaited:
            yield oldest()

    @contextmanager
    def opened(self, type: _Type, *fields: _Field) -> Iterator[bytes]:
        """For reading, after which the reply to closing is not worth a round trip."""
        handle = self.ask(type, *fields).string()
        try:
            yield handle
        finally:
            with suppress(PlaceError):
                self._tell(_Type.CLOSE, handle)

    def _tell(self, type: _Type, *fields: _Field) -> int:
        self._last_id = (self._last_id + 1) % 2**32
        self._send(type, self._last_id, *fields)
        return self._last_id

    def _send(self, type: _Type, *fields: _Field) -> None:
        self.connection.send(_encoded(bytes([type]) + b"".join(map(_encoded, fields))))

    def _receive(self) -> _Reply:
        if (size := int.from_bytes(self.connection.receive(4))) > PACKET_BYTES_MAX:
            raise self._garbled()
        return _Reply(self.connection.receive(size), self._garbled)

    def _garbled(self) -> PlaceError:
        self.connection.close()
        return PlaceError(
            "down",
            f"{self._address} answered with something other than SFTP.",
            "Make sure that your shell's start-up files there print nothing without a terminal.",
        )


class RemoteFiles:
    """Connects on first use, and again whenever the connection has ended."""

    def __init__(self, address: str, connect: Callable[[], Connection]) -> None:
        self._address = address
        self._connect = connect
        self._kept: _Session | None = None

    def entries(self, folder: PurePosixPath) -> Generator[str]:
        session = self._session()
        with session.opened(_Type.OPENDIR, folder) as handle, _passing(errno.ENODATA):
            while count := (reply := session.ask(_Type.READDIR, handle)).number():
                for _ in range(count):
                    name, _line, (mode, _size) = reply.string(), reply.string(), reply.attributes()
                    if name in (b".", b"..") or b"/" in name:
                        continue
                    if stat.S_ISDIR(mode) or stat.S_ISREG(mode):
                        yield os.fsdecode(name) + "/" * stat.S_ISDIR(mode)

    def read(self, path: PurePosixPath, admit: Callable[[int], None]) -> bytes | None:
        session = self._session()
        if not stat.S_ISREG(session.ask(_Type.LSTAT, path).attributes()[0]):
            return None
        data = bytearray()
        with session.opened(_Type.OPEN, path, _READING, _NO_ATTRIBUTES) as handle:
            admit(size := session.ask(_Type.FSTAT, handle).attributes()[1])
            with _passing(errno.ENODATA):
                while len(data) < size:
                    starts = range(len(data), size, CHUNK_BYTES)
                    reads = ((_Type.READ, handle, _Offset(at), CHUNK_BYTES) for at in starts)
                    for reply in session.ask_all(reads):
                        data += (chunk := reply.checked().string())
                        # A server may give less than was asked for. The rest is asked for again.
                        if len(chunk) != CHUNK_BYTES:
                            break
        return bytes(data)

    def write(self, path: PurePosixPath, data: bytes) -> None:
        session = self._session()
        with self._diagnosed(path.parent):
            handle = session.ask(_Type.OPEN, path, _CREATING, _NO_ATTRIBUTES).string()

        def requests() -> Iterator[_Request]:
            for at in range(0, len(data), CHUNK_BYTES):
                yield _Type.WRITE, handle, _Offset(at), data[at : at + CHUNK_BYTES]
            if _FSYNC in session.extensions:
                yield _Type.EXTENDED, _FSYNC, handle
            yield _Type.CLOSE, handle

        try:
            for reply in list(session.ask_all(requests())):
                reply.checked()
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            cause = "a write failed, as it does when the disk or your quota is full"
            raise OSError(errno.ENOSPC, cause) from error

    def rename(self, source: PurePosixPath, target: PurePosixPath) -> None:
        session = self._session()
        if _RENAME in session.extensions:
            session.ask(_Type.EXTENDED, _RENAME, source, target)
        else:
            self.remove([target])
            session.ask(_Type.RENAME, source, target)

    def remove(self, paths: Sequence[PurePosixPath]) -> None:
        for reply in self._session().ask_all((_Type.REMOVE, path) for path in paths):
            with suppress(FileNotFoundError):
                reply.checked()

    def make_folder(self, folder: PurePosixPath) -> None:
        session = self._session()
        with self._diagnosed(folder.parent):
            make, look = (_Type.MKDIR, folder, _NO_ATTRIBUTES), (_Type.STAT, folder)
            made, found = session.ask_all([make, look])
            # This version has no status for a name that is taken.
            if found.type == _Type.STATUS:
                made.checked()

    def remove_folder(self, folder: PurePosixPath) -> None:
        self._session().ask(_Type.RMDIR, folder)

    def sync_folder(self, folder: PurePosixPath) -> None:
        session = self._session()
        if _FSYNC in session.extensions:
            # Not every server opens a folder as a file.
            with suppress(OSError), session.opened(_Type.OPEN, folder, _READING, 0) as handle:
                session.ask(_Type.EXTENDED, _FSYNC, handle)

    def hang_up(self) -> None:
        if session := self._kept:
            session.connection.close()

    def _session(self) -> _Session:
        if not (self._kept and self._kept.connection.is_open):
            self.hang_up()
            self._kept = _Session(self._address, self._connect())
            self._kept.greet()
        return self._kept

    @contextmanager
    def _diagnosed(self, folder: PurePosixPath) -> Iterator[None]:
        """A full disk and a read-only one are both reported as a mere failure."""
        try:
            yield
        except OSError as error:
            if error.errno == errno.EIO and _STATVFS in (session := self._session()).extensions:
                reply = session.ask(_Type.EXTENDED, _STATVFS, folder)
                *_, free_blocks, _, _, _, _, flags = (reply.number(8) for _ in range(10))
                if cause := errno.EROFS if flags & 1 else 0 if free_blocks else errno.ENOSPC:
                    raise OSError(cause, os.strerror(cause)) from error
            raise


@contextmanager
def _passing(number: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != number:
            raise
