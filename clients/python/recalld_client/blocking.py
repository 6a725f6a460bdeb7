"""The blocking client. One instance is for one thread at a time."""

import itertools
import os
import socket
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, Self, TypeVar

from recalld_client import launch, messages
from recalld_client.messages import Dropped, Message
from recalld_client.rebuilding import Patience, Watcher
from recalld_protocol import admin, wire
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.sessions import ImportProgress

R = TypeVar("R")


class Client:
    """Connects when first used, and again if the connection is lost.

    A request is then sent again, a write under the same request id, and open sessions are
    opened again. Leases that were bound to the old connection are gone.

    `timeout` does not run out while a rebuild of the daemon's read model advances. `on_rebuild` is
    given its progress meanwhile, and None when the wait is over. It may raise to end the wait.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        autostart: bool = True,
        timeout: float | None = messages.TIMEOUT_SECONDS,
        reconnect_seconds: float = messages.RECONNECT_SECONDS,
        on_rebuild: Watcher | None = None,
    ) -> None:
        self.paths = Paths(home)
        self._autostart = autostart
        self._timeout = timeout
        self._reconnect_seconds = reconnect_seconds
        self._on_rebuild = on_rebuild
        self._link: _Link | None = None
        self._was_connected = False
        self._holds = messages.Holds()

    def call(
        self, params: Params[R], progress: Callable[[ImportProgress], None] | None = None
    ) -> R:
        """Raises Refusal if the daemon declines, and Unavailable if it cannot be reached."""
        params = messages.identified(params)
        for _ in range(messages.ATTEMPTS):
            try:
                result = self._connected().ask(params, self._timeout, progress)
            except Dropped:
                self.close()
            except Refusal:
                raise
            except BaseException:
                # The reply may still come, and a lease with it. Closing gives up both.
                self.close()
                raise
            else:
                self._holds.note(params)
                return result
        raise messages.gave_up()

    def subscribe(self, after: int | None = None) -> Iterator[admin.Commit]:
        """Every commit that follows `after` (default: this call), across restarts, without gaps."""
        status = self.call(admin.Status())
        return self._follow(status.seq if after is None else after, status.epoch)

    def close(self) -> None:
        if self._link:
            self._link.socket.close()
        self._link = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, after: int, epoch: str) -> Iterator[admin.Commit]:
        failures = 0
        while failures < messages.ATTEMPTS:
            link = self._dial()
            try:
                epoch = link.ask(admin.Subscribe(after=after, epoch=epoch), self._timeout).epoch
                failures = 0
                while True:
                    commit = messages.commit_of(link.receive(None)[1])
                    after = commit.seq
                    yield commit
            except Dropped:
                failures += 1
            finally:
                link.socket.close()
        raise messages.gave_up()

    def _connected(self) -> "_Link":
        if not self._link:
            self._link = self._dial()
            for hold in self._holds.open.values():
                self._link.ask(hold, self._timeout)
        return self._link

    def _dial(self) -> "_Link":
        patience = self._reconnect_seconds if self._was_connected else 0
        peer = launch.connect(self.paths, autostart=self._autostart, patience=patience)
        self._was_connected = True
        return _Link(peer, self.paths, self._on_rebuild)


class _Link:
    def __init__(self, peer: socket.socket, paths: Paths, on_rebuild: Watcher | None) -> None:
        self.socket = peer
        self._paths = paths
        self._on_rebuild = on_rebuild
        self._ids = itertools.count(1)
        self._reader = wire.FrameReader(messages.REPLY_BYTES_MAX)
        self._frames: deque[Any] = deque()

    def ask(
        self,
        params: Params[R],
        timeout: float | None,
        progress: Callable[[ImportProgress], None] | None = None,
    ) -> R:
        id, seconds = next(self._ids), messages.allowance(params, timeout)
        try:
            self.socket.settimeout(seconds)
            # If the daemon refused the connection, its reason is still there to be read.
            with suppress(ConnectionError):
                self.socket.sendall(messages.encode(id, params))
            while True:
                request, message = self.receive(seconds)
                if not message.method and request in (id, None):
                    return messages.outcome(params, message)
                if progress and message.method == "progress":
                    progress(messages.progress_of(message))
        except TimeoutError:
            raise messages.timed_out(params) from None

    def receive(self, seconds: float | None) -> tuple[int | None, Message]:
        while not self._frames:
            if not (data := self._read(seconds)):
                raise Dropped
            self._frames.extend(self._reader.feed(data))
        return messages.decode(self._frames.popleft())

    def _read(self, seconds: float | None) -> bytes:
        with closing(Patience(self._paths, seconds, self._on_rebuild)) as patience:
            while True:
                self.socket.settimeout(patience.until_next_look())
                try:
                    return self.socket.recv(messages.RECEIVE_BYTES)
                except ConnectionError:
                    return b""
                except TimeoutError:
                    if not patience.holds():
                        raise
