"""The listening socket, and who may connect to it."""

import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
import trio

from recalld.core.host import platform
from recalld.core.log.ownership import identity_of
from recalld.core.server import systemd
from recalld.core.server.calls import Router
from recalld.core.server.connection import Connection
from recalld_protocol import limits, wire
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

WIND_DOWN_SECONDS = 5
_ACCEPT_RETRY_SECONDS = 0.1
_CHECK_SECONDS = 0.5


class Listener:
    """systemd's socket if it passed one, else our own. The caller holds the store's lock."""

    def __init__(self, path: str) -> None:
        self.path = path
        # One whose file is gone stays open: it may have connections queued, or be systemd's.
        self.sockets: list[socket.socket] = []
        self._file = identity_of(path)
        self._made_file = False
        if inherited := systemd.activated_socket():
            self.sockets.append(inherited)
        else:
            with suppress(FileNotFoundError):
                os.unlink(path)
            self.bind()

    def bind(self) -> socket.socket:
        """Fails if the path exists."""
        listening = socket.socket(socket.AF_UNIX)
        try:
            listening.bind(self.path)
            # Before anyone can connect, or a file put in its place at once would pass for ours.
            file = identity_of(self.path)
            os.chmod(self.path, 0o600)
            listening.listen(limits.CONNECTIONS_MAX)
        except OSError:
            listening.close()
            raise
        self._file, self._made_file = file, True
        self.sockets.append(listening)
        return listening

    def is_removed(self) -> bool:
        return identity_of(self.path) is None

    def is_replaced(self) -> bool:
        return identity_of(self.path) not in (None, self._file)

    def close(self) -> None:
        if self._made_file and not self.is_replaced():
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(self.path)
        for listening in self.sockets:
            listening.close()


def turn_away(cause: str) -> None:
    """Tell those who wait on systemd's socket why the start failed.

    Left waiting, they would never learn it, and systemd would start the daemon over and over.
    """
    if not (listener := systemd.activated_socket()):
        return
    hint = "Its log is in `journalctl --user -u recalld`."
    refusal = Refusal("unavailable", f"The daemon did not start. {cause}", hint)
    with listener, suppress(BlockingIOError):
        listener.setblocking(False)
        while True:
            _refuse(listener.accept()[0], refusal)


def _refuse(peer: socket.socket, refusal: Refusal) -> None:
    with peer, suppress(OSError):
        peer.send(wire.frame(id=None, error=refusal.to_wire()))


class Server:
    def __init__(self, router: Router) -> None:
        self.router = router
        self.connections: set[Connection] = set()
        self.is_stopping = False
        self._accepting = trio.CancelScope()

    async def serve(self, listener: Listener, check_store: Callable[[], Awaitable[None]]) -> None:
        """Serve until `stop`, then give the open connections a moment to finish.

        `check_store` raises if the store is no longer this daemon's.
        """
        async with trio.open_nursery() as nursery:
            with self._accepting:
                async with trio.open_nursery() as accepting:
                    for listening in listener.sockets:
                        accepting.start_soon(self._accept, listening, nursery)
                    while True:
                        await trio.sleep(_CHECK_SECONDS)
                        await check_store()
                        if listening_again := self._stay_reachable(listener):
                            accepting.start_soon(self._accept, listening_again, nursery)
            for connection in self.connections:
                connection.wind_down()
            nursery.cancel_scope.deadline = trio.current_time() + WIND_DOWN_SECONDS

    def stop(self) -> None:
        self.is_stopping = True
        self._accepting.cancel()

    def _stay_reachable(self, listener: Listener) -> socket.socket | None:
        """A daemon that nobody can reach must not keep the store's lock."""
        try:
            if listener.is_removed():
                logger.warning("the socket was removed, and is made again")
                return listener.bind()
            if listener.is_replaced():
                logger.warning("stopping, since another file has taken the socket's place")
                self.stop()
        except OSError as error:
            logger.warning("stopping, since the socket cannot be made", cause=error.strerror)
            self.stop()
        return None

    async def _accept(self, listening: socket.socket, nursery: trio.Nursery) -> None:
        listening.setblocking(False)
        while True:
            await trio.lowlevel.wait_readable(listening)
            try:
                self._admit(listening.accept()[0], nursery)
            except (BlockingIOError, ConnectionAbortedError):
                continue
            except OSError as error:
                logger.warning("a connection was not accepted", cause=error.strerror)
                await trio.sleep(_ACCEPT_RETRY_SECONDS)

    def _admit(self, peer: socket.socket, nursery: trio.Nursery) -> None:
        peer.setblocking(False)
        pid, uid = platform.peer_credentials(peer)
        if refusal := self._objection(uid):
            logger.warning("a connection was refused", kind=refusal.kind, pid=pid, uid=uid)
            _refuse(peer, refusal)
            return
        connection = Connection(peer, pid, self.router)
        self.connections.add(connection)
        nursery.start_soon(self._serve_one, connection, peer)

    def _objection(self, uid: int) -> Refusal | None:
        if uid != os.getuid():
            return Refusal(
                "forbidden", "This store belongs to another user.", "Run your own recalld."
            )
        if len(self.connections) >= limits.CONNECTIONS_MAX:
            message = f"The daemon serves at most {limits.CONNECTIONS_MAX} connections."
            return Refusal("limit", message, "Close those that are no longer used.")
        return None

    async def _serve_one(self, connection: Connection, peer: socket.socket) -> None:
        try:
            with peer:
                await connection.serve()
        except Exception:
            logger.exception("a connection failed")
        finally:
            self.connections.discard(connection)
