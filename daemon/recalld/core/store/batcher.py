"""The queues before the writer, and the one task that commits them in batches."""

from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import trio
from trio import lowlevel

from recalld.core.concurrency import Activity, Bell
from recalld.core.log.errors import StoreLost, SyncFailed
from recalld.core.store.events import Event
from recalld.core.store.writer import Command, Writer
from recalld_protocol.errors import stopping

BATCH_COMMANDS_MAX = 256
# From its socket to the queue, a request takes this many turns of the event loop.
_TURNS_TO_QUEUE = 3


class Batcher:
    """`announce` gets each batch's events once they are committed, before any caller does."""

    def __init__(
        self, writer: Writer, foreground: Activity, announce: Callable[[list[Event]], None]
    ) -> None:
        # Held by whoever uses the writer.
        self.writing = trio.Lock()
        # How many commits each actor has made since the start.
        self.commits = Counter[str]()
        self._writer = writer
        self._foreground = foreground
        self._announce = announce
        self._interactive: deque[Command] = deque()
        self._background: deque[Command] = deque()
        self._queued = Bell()
        self._callers: dict[Command, lowlevel.Task] = {}
        self._fatal: SyncFailed | StoreLost | None = None
        self._halted = False
        self._crowded = False

    async def submit(self, command: Command, *, background: bool = False) -> Any:
        await lowlevel.checkpoint_if_cancelled()
        if not self._halted:
            (self._background if background else self._interactive).append(command)
            self._queued.ring()
            self._callers[command] = lowlevel.current_task()
            # A queued command will happen, so its caller must learn how it went.
            await lowlevel.wait_task_rescheduled(lambda _: lowlevel.Abort.FAILED)
        if self._halted:
            await lowlevel.checkpoint_if_cancelled()
            raise stopping()
        if command.error:
            raise command.error
        return command.reply

    def fail(self, error: SyncFailed | StoreLost) -> None:
        """Commit nothing more, and make `run` raise."""
        self._fatal = error
        self._queued.ring()

    async def run(self) -> None:
        try:
            while True:
                await self._commit_queued()
        finally:
            # Callers cannot be cancelled, and would keep a daemon that must stop from stopping.
            self._halted = True
            self._wake(list(self._callers))

    async def _commit_queued(self) -> None:
        if not self._interactive and not self._background and not self._fatal:
            await self._queued.wait()
        if self._fatal:
            raise self._fatal
        if self._interactive:
            with self._foreground.running():
                if self._crowded or len(self._interactive) > 1:
                    await self._gather()
                size = min(len(self._interactive), BATCH_COMMANDS_MAX)
                self._crowded = size > 1
                await self._commit([self._interactive.popleft() for _ in range(size)])
        if self._background:
            await self._commit([self._background.popleft()])

    async def _gather(self) -> None:
        """Let the requests that have already arrived join the batch. This waits for none."""
        gathered = 0
        while gathered < len(self._interactive) < BATCH_COMMANDS_MAX:
            gathered = len(self._interactive)
            for _ in range(_TURNS_TO_QUEUE):
                await lowlevel.checkpoint()

    async def _commit(self, commands: list[Command]) -> None:
        async with self.writing:
            if self._fatal:
                raise self._fatal
            await trio.to_thread.run_sync(self._writer.commit, commands)
        self.commits.update(command.actor for command in commands if command.events)
        self._announce([event for command in commands for event in command.events])
        self._wake(commands)

    def _wake(self, commands: list[Command]) -> None:
        for command in commands:
            lowlevel.reschedule(self._callers.pop(command))
