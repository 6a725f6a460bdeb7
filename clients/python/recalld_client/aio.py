"""The trio client. Any number of tasks may share one, and their requests are pipelined."""

import itertools
import math
import os
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import trio

from recalld_client import launch, messages
from recalld_client.launch import Unavailable
from recalld_client.messages import Dropped, Message
from recalld_client.rebuilding import Patience
from recalld_protocol import admin, wire
from recalld_protocol.common import Params
from recalld_protocol.paths import Paths
from recalld_protocol.sessions import ImportProgress

R = TypeVar("R")


@asynccontextmanager
async def open_client(
    home: str | os.PathLike[str] | None = None,
    *,
    autostart: bool = True,
    timeout: float | None = messages.TIMEOUT_SECONDS,
) -> AsyncIterator["AsyncClient"]:
    failure: BaseException | None = None
    async with trio.open_nursery() as nursery:
        try:
            yield AsyncClient(Paths(home), nursery, autostart, timeout)
        except Exception as error:
            # Raised outside the nursery, it reaches the caller without a group around it.
            failure = error
        nursery.cancel_scope.cancel()
    if failure:
        raise failure


class AsyncClient:
    """Made by `open_client`. It reconnects and retries as the blocking `Client` does."""

    def __init__(
        self, paths: Paths, nursery: trio.Nursery, autostart: bool, timeout: float | None
    ) -> None:
        self.paths = paths
        self._nursery = nursery
        self._autostart = autostart
        self._timeout = timeout
        self._link: _Link | None = None
        self._was_connected = False
        self._connecting = trio.Lock()
        self._holds = messages.Holds()

    async def call(
        self, params: Params[R], progress: Callable[[ImportProgress], None] | None = None
    ) -> R:
        """Cancelling this cancels the request, unless it is a write that has begun."""
        params = messages.identified(params)
        for _ in range(messages.ATTEMPTS):
            with suppress(Dropped):
                result = await (await self._connected()).ask(params, self._timeout, progress)
                self._holds.note(params)
                return result
        raise messages.gave_up()

    @asynccontextmanager
    async def subscribe(
        self, after: int | None = None
    ) -> AsyncIterator[AsyncIterator[admin.Commit]]:
        """Every commit that follows `after` (default: now), across restarts, without gaps."""
        status = await self.call(admin.Status())
        async with aclosing(
            self._follow(status.seq if after is None else after, status.epoch)
        ) as commits:
            yield commits

    async def _follow(self, after: int, epoch: str) -> AsyncGenerator[admin.Commit, None]:
        """It has a connection of its own, so that a slow consumer holds up nothing else."""
        failures = 0
        while failures < messages.ATTEMPTS:
            link = await self._dial()
            try:
                await link.send(1, params := admin.Subscribe(after=after, epoch=epoch))
                epoch = messages.outcome(params, (await link.receive())[1]).epoch
                failures = 0
                while True:
                    commit = messages.commit_of((await link.receive())[1])
                    after = commit.seq
                    yield commit
            except Dropped:
                failures += 1
            finally:
                link.close()
        raise messages.gave_up()

    async def _connected(self) -> "_Link":
        async with self._connecting:
            if not self._link or self._link.closed:
                link = self._link = await self._dial()
                self._nursery.start_soon(link.deliver)
                for hold in list(self._holds.open.values()):
                    await link.ask(hold, self._timeout)
            return self._link

    async def _dial(self) -> "_Link":
        patience = messages.RECONNECT_SECONDS if self._was_connected else 0
        connect = partial(launch.connect, self.paths, autostart=self._autostart, patience=patience)
        peer = await trio.to_thread.run_sync(connect, abandon_on_cancel=True)
        self._was_connected = True
        return _Link(
            trio.SocketStream(trio.socket.from_stdlib_socket(peer)), self._nursery, self.paths
        )


class _Link:
    def __init__(self, stream: trio.SocketStream, nursery: trio.Nursery, paths: Paths) -> None:
        self._stream = stream
        self._paths = paths
        self._nursery = nursery
        self._ids = itertools.count(1)
        self._sending = trio.StrictFIFOLock()
        self._reader = wire.FrameReader(messages.REPLY_BYTES_MAX)
        self._frames: deque[Any] = deque()
        self._awaited: dict[int, trio.MemorySendChannel[Message]] = {}
        self._fault: Unavailable | None = None
        self.closed = False

    async def ask(
        self,
        params: Params[R],
        timeout: float | None,
        progress: Callable[[ImportProgress], None] | None = None,
    ) -> R:
        id, answered = next(self._ids), False
        self._awaited[id], inbox = trio.open_memory_channel[Message](math.inf)
        seconds = messages.allowance(params, timeout) or math.inf
        patience = Patience(self._paths, seconds, clock=trio.current_time)
        try:
            with trio.move_on_after(seconds) as sending:
                await self.send(id, params)
            while not sending.cancelled_caught:
                with trio.move_on_after(patience.until_next_look()):
                    async for message in inbox:
                        if answered := not message.method:
                            return messages.outcome(params, message)
                        if progress:
                            progress(messages.progress_of(message))
                    raise self._fault or Dropped
                if not patience.holds():
                    break
            raise messages.timed_out(params)
        except Dropped:
            self.close()
            raise
        finally:
            del self._awaited[id]
            if not answered and not self.closed:
                self._nursery.start_soon(self._cancel, id)

    async def send(self, id: int, params: Params[Any]) -> None:
        frame = messages.encode(id, params)
        async with self._sending:
            try:
                await self._stream.send_all(frame)
            except trio.BrokenResourceError:
                # If the daemon refused the connection, its reason is still there to be read.
                return
            except trio.ClosedResourceError:
                raise Dropped from None
            except trio.Cancelled:
                self.close()  # Half a frame would spoil the next one.
                raise

    async def receive(self) -> tuple[int | None, Message]:
        while not self._frames:
            try:
                data = await self._stream.receive_some(messages.RECEIVE_BYTES)
            except (trio.BrokenResourceError, trio.ClosedResourceError):
                data = b""
            if not data:
                raise Dropped
            self._frames.extend(self._reader.feed(data))
        return messages.decode(self._frames.popleft())

    async def deliver(self) -> None:
        try:
            with suppress(Dropped):
                while not self.closed:
                    request, message = await self.receive()
                    for id, inbox in self._awaited.items():
                        if request in (id, None) and not self.closed:
                            inbox.send_nowait(message)
        except Unavailable as fault:
            self._fault = fault
        finally:
            self.close()

    def close(self) -> None:
        self.closed = True
        self._stream.socket.close()
        for inbox in self._awaited.values():
            inbox.close()

    async def _cancel(self, id: int) -> None:
        with suppress(Dropped):
            await self.send(next(self._ids), admin.Cancel(id=id))
