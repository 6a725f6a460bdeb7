"""One client's requests.

They run one after another in the order sent, so a client may pipeline a write and a read of it.
Requests that can wait for long (`Params.waits`) start in their turn and then step aside.
"""

import socket
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog
import trio

from recalld.core.concurrency import Bell
from recalld.core.server import requests
from recalld.core.server.calls import Call, Peer, Router
from recalld.core.server.outbox import Outbox
from recalld_protocol import admin, limits, wire
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal, stopping

logger = structlog.get_logger()

RECEIVE_BYTES = 256 * 1024
_cancels: "msgspec.json.Decoder[Params[Any]]" = msgspec.json.Decoder(admin.Cancel)


@dataclass(eq=False)
class _Job:
    call: Call
    request: requests.Request
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class Connection:
    def __init__(self, peer: socket.socket, pid: int, router: Router) -> None:
        self._socket = peer
        self._router = router
        self._peer = Peer(pid, Outbox(peer))
        self._queue: deque[_Job] = deque()
        self._queued_bytes = 0
        self._current: _Job | None = None
        self._waiting: set[_Job] = set()
        self._changed = Bell()
        self._receiving = trio.CancelScope()
        self._ended = False
        self._stopping = False

    async def serve(self) -> None:
        try:
            async with trio.open_nursery() as sending:
                sending.start_soon(self._peer.outbox.run)
                async with trio.open_nursery() as working:
                    working.start_soon(self._work, working)
                    with self._receiving:
                        await self._receive()
                    self._ended = True
                    self._changed.ring()
                    if not self._peer.outbox.peer_reads():
                        self._cancel_waiting()
                await self._peer.outbox.drained()
                sending.cancel_scope.cancel()
        finally:
            for closed in self._peer.on_close:
                closed(self._peer)

    def wind_down(self) -> None:
        """Take no more requests, answer those already read, and end those that wait."""
        self._stopping = self._peer.dismissed = True
        self._receiving.cancel()
        self._cancel_waiting()

    def _cancel_waiting(self) -> None:
        for job in self._waiting:
            job.scope.cancel()

    async def _receive(self) -> None:
        reader = wire.FrameReader()
        while True:
            await trio.lowlevel.wait_readable(self._socket)
            try:
                data = self._socket.recv(RECEIVE_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                return
            # The end of the stream also ends a last line that has no newline.
            for frame in reader.feed(data or b"\n"):
                await self._room()
                queued = len(self._queue)
                self._accept(frame)
                if len(self._queue) == queued:
                    # It was answered at once. A flood of such frames must not hold up the others.
                    await trio.lowlevel.cancel_shielded_checkpoint()
            if not data:
                return

    async def _room(self) -> None:
        await self._peer.outbox.room()
        while (
            len(self._queue) >= limits.QUEUED_REQUESTS_MAX
            or self._queued_bytes > limits.FRAME_BYTES_MAX
        ):
            await self._changed.wait()

    def _accept(self, frame: bytes | Refusal) -> None:
        try:
            if isinstance(frame, Refusal):
                raise requests.Unparsed(frame)
            request = requests.parse(frame)
        except requests.Unparsed as unparsed:
            Call(self._peer, unparsed.id).answer(error=unparsed.refusal.to_wire())
            return
        job = _Job(Call(self._peer, request.id), request)
        if request.method == admin.Cancel.method:
            self._cancel(job)
        else:
            self._queue.append(job)
            self._queued_bytes += len(request.params)
            self._changed.ring()

    def _cancel(self, job: _Job) -> None:
        try:
            params = requests.decode_params(_cancels, job.request)
        except Refusal as refusal:
            job.call.answer(error=refusal.to_wire())
            return
        assert isinstance(params, admin.Cancel)
        unfinished = (self._current, *self._waiting, *self._queue)
        targets = [other for other in unfinished if other and other.call.id == params.id]
        for target in targets:
            target.scope.cancel()
        job.call.answer(result=admin.Cancellation(bool(targets)))

    async def _work(self, nursery: trio.Nursery) -> None:
        while self._queue or not self._ended:
            if not self._queue:
                await self._changed.wait()
                continue
            job = self._current = self._queue.popleft()
            self._queued_bytes -= len(job.request.params)
            self._changed.ring()
            await self._peer.outbox.room()
            try:
                await self._start(job, nursery)
            except Refusal as refusal:
                job.call.answer(error=refusal.to_wire())
            self._current = None

    async def _start(self, job: _Job, nursery: trio.Nursery) -> None:
        route = self._router.find(job.request.method)
        params = job.call.sent = requests.decode_params(route.decoder, job.request)
        if not params.waits():
            await self._run(job)
            return
        if len(self._waiting) >= limits.WAITING_REQUESTS_MAX:
            raise Refusal(
                "limit",
                f"A connection may have {limits.WAITING_REQUESTS_MAX} waiting requests.",
                "Cancel one, or open another connection.",
            )
        self._waiting.add(job)
        if self._stopping or (self._ended and self._peer.outbox.broken):
            job.scope.cancel()
        # `start` lets it take its place in any line before the next request does.
        await nursery.start(self._run, job)

    async def _run(
        self, job: _Job, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        task_status.started()
        call, method = job.call, job.request.method
        try:
            with job.scope:
                await trio.lowlevel.checkpoint_if_cancelled()
                call.answer(result=await self._router.run(call))
            if job.scope.cancelled_caught:
                raise self._interrupted()
        except Refusal as refusal:
            call.answer(error=refusal.to_wire())
        except Exception:
            logger.exception("a request failed", method=method)
            hint = "This is a fault in recalld. Its log has the place; `recall status` names it."
            call.answer(error=Refusal("internal", "Internal error.", hint).to_wire())
        finally:
            self._waiting.discard(job)

    def _interrupted(self) -> Refusal:
        if self._stopping:
            return stopping()
        return Refusal("cancelled", "The request was cancelled.", "Send it again if you need it.")
