"""The listening socket, and who may connect to it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
import trio

from recalld import host
from recalld.server import systemd
from recalld.server.calls import Router
from recalld.server.connection import Connection
from recalld_protocol import limits, wire
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

WIND_DOWN_SECONDS = 5
_ACCEPT_RETRY_SECONDS = 0.1


@contextmanager
def listening(path: str) -> Iterator[socket.socket]:
    """systemd's socket if it passed one, else our own. The caller holds the store's lock."""
    if inherited := systemd.activated_socket():
        with inherited:
            yield inherited
        return
    with socket.socket(socket.AF_UNIX) as listener:
        with suppress(FileNotFoundError):
            os.unlink(path)
        listener.bind(path)
        try:
            os.chmod(path, 0o600)
            listener.listen(limits.CONNECTIONS_MAX)
            yield listener
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)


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
        self._accepting = trio.CancelScope()

    async def serve(self, listener: socket.socket) -> None:
        """Serve until `stop`, then give the open connections a moment to finish."""
        listener.setblocking(False)
        async with trio.open_nursery() as nursery:
            with self._accepting:
                while True:
                    await trio.lowlevel.wait_readable(listener)
                    try:
                        self._admit(listener.accept()[0], nursery)
                    except BlockingIOError:
                        continue
                    except OSError as error:
                        logger.warning("a connection was not accepted", cause=error.strerror)
                        await trio.sleep(_ACCEPT_RETRY_SECONDS)
            for connection in self.connections:
                connection.wind_down()
            nursery.cancel_scope.deadline = trio.current_time() + WIND_DOWN_SECONDS

    def stop(self) -> None:
        self._accepting.cancel()

    def _admit(self, peer: socket.socket, nursery: trio.Nursery) -> None:
        peer.setblocking(False)
        pid, uid = host.peer_credentials(peer)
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
