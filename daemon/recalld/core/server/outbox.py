"""What waits to be sent on one connection."""

import socket

import trio

from recalld.core.concurrency import Bell
from recalld_protocol import limits


class Outbox:
    """Holds at most the limit plus a frame from each producer, as they wait for `room`."""

    def __init__(self, peer: socket.socket) -> None:
        self._socket = peer
        self._unsent = bytearray()
        self._changed = Bell()
        self.broken = False

    def put(self, frame: bytes) -> None:
        if self.broken:
            return
        idle = not self._unsent
        self._unsent += frame
        if idle:
            self._send()
        if self._unsent:
            self._changed.ring()

    async def room(self) -> None:
        while len(self._unsent) > limits.OUTBOX_BYTES_MAX:
            await self._changed.wait()

    async def drained(self) -> None:
        while self._unsent:
            await self._changed.wait()

    async def run(self) -> None:
        while True:
            while not self._unsent:
                await self._changed.wait()
            await trio.lowlevel.wait_writable(self._socket)
            self._send()
            self._changed.ring()

    def peer_reads(self) -> bool:
        """Tells a client that only closed its writing half, as socat does, from one that left."""
        if not self._unsent:
            self._send()
        return not self.broken

    def _send(self) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.broken = True
            self._unsent = bytearray()
