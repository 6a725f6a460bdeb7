"""The whole daemon inside the test's process, with a seed in place of all that is left to chance.

It has its real socket, handlers, store and files. Time is trio's mock clock, work meant for a
thread runs in its caller's task after a random delay, and the disk is the one in disk.py.
"""

import json
import math
import os
import random
import shutil
import socket
import tempfile
import traceback
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import structlog.testing
import trio
import trio.testing

from recalld import app
from recalld.core import runtime
from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.log.errors import StoreLost, SyncFailed
from recalld.core.store import lock
from recalld.core.store.store import Store
from recalld.core.store.writer import Writer
from recalld.features.leases.keeper import Keeper
from recalld_protocol.paths import Paths
from tests.faults.disk import Disk, Halted
from tests.support.daemon import Refused

# So small that a few writes fill a segment, and a paragraph is a blob.
SEGMENT_BYTES = 3000
INLINE_BYTES = 900
_STUCK_SECONDS = 3600
_CORE = {"Leases", "Recorder", "History", "Admin", "Flusher", "Mirror", "Memories", "Purger"}
_build = runtime._build


@contextmanager
def scratch():
    """A folder in memory, where there is such a place."""
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="recalld-", dir=parent) as folder:
        yield Path(folder).resolve()


def run(seed, story, *, lean=False):
    """Returns what `story(world)` does. The daemon is started again whenever it ends.

    A `lean` one runs only the features in `_CORE`, which makes its starts cheaper.
    """

    def chosen(daemon, features):
        _build(daemon, features)
        daemon.services[:] = [s for s in daemon.services if not lean or type(s).__name__ in _CORE]

    with scratch() as folder, patch.object(runtime, "_build", chosen):
        world = World(folder, seed)
        with world.patched(), world.disk.mounted():
            trio._core._run._r.seed(seed)
            try:
                return trio.run(world.tell, story, clock=world.clock)
            except BaseException as error:
                error.add_note(f"seed {seed}, after {world.history}")
                raise


class World:
    def __init__(self, home, seed):
        self.home = home
        self.paths = Paths(home)
        self.paths.cache = str(home / "cache")
        self.chooser = random.Random(seed)
        self.clock = trio.testing.MockClock(autojump_threshold=0)
        self.disk = Disk(home, self.chooser, self._die)
        self.wall_offset = timedelta()
        self.store = None
        self.starts = 0
        self.history = []
        self.up = False
        self._changed = Bell()
        self._life = trio.CancelScope()
        self._sockets = []
        self._earlier_models = [{}]
        self._over = False
        self._faults = []

    async def tell(self, story):
        with trio.fail_after(_STUCK_SECONDS):
            async with trio.open_nursery() as nursery:
                # It begins at the story's first wait, so a fault can be set for the first start.
                nursery.start_soon(self._supervise)
                result = await story(self)
                self.disk.faults.clear()
                await self.ready()
                self._over = True
                self._server.stop()
        assert not self._faults, self._faults[0]
        return result

    async def ready(self):
        while not self.up:
            await self._changed.wait()

    async def connect(self):
        await self.ready()
        while not (self.up and os.access(self.paths.socket, os.F_OK)):  # noqa: ASYNC110
            await trio.sleep(0.01)
        plain = socket.socket(socket.AF_UNIX)
        plain.connect(self.paths.socket)
        self._sockets.append(plain)
        return Link(plain)

    async def restart(self, how):
        """`how` is "stop", "kill" or "power"."""
        await self.ready()
        if how == "stop":
            self.up = False
            self._server.stop()
        else:
            self.disk.halt(how)
        await self.ready()

    def remember_model(self):
        """SQLite does not sync each commit, so a power cut may take it back to here."""
        files = Path(self.paths.derived).glob("index.db*")
        copy = {file: file.read_bytes() for file in files if file.suffix != ".db-shm"}
        self._earlier_models.append(copy)

    @contextmanager
    def patched(self):
        world = self

        class WallClock(datetime):
            @staticmethod
            def now(_):
                elapsed = timedelta(seconds=world.clock.current_time())
                return datetime(2026, 1, 1, tzinfo=UTC) + elapsed + world.wall_offset

        replacements = {
            "trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING": True,
            "trio.to_thread.run_sync": self._as_on_a_thread,
            "trio._path.run_sync": self._as_on_a_thread,
            "trio.from_thread.check_cancelled": lambda: None,
            "recalld.features.leases.Keeper": partial(Keeper, clock=self.clock.current_time),
            "recalld.core.runtime.open_watcher": _Unwatched,
            "recalld.core.runtime._obey_signals": self._take_controls,
            "recalld.core.server.systemd.notify": self._notified,
            "recalld.core.store.writer.datetime": WallClock,
            "recalld.core.log.blobs.INLINE_BYTES_MAX": INLINE_BYTES,
            "recalld.features.memory.rules_file.age": lambda _: math.inf,
        }
        with ExitStack() as stack:
            for name, replacement in replacements.items():
                stack.enter_context(patch(name, replacement))
            stack.enter_context(structlog.testing.capture_logs([self._note_fault]))
            yield

    def _note_fault(self, _logger, _level, event):
        if event.get("exc_info") and not self.disk.halted:
            self._faults.append(traceback.format_exc())
        return event

    async def _supervise(self):
        config = Config(Path(self.paths.config), app.SECTIONS, {"RECALLD_EMBEDDING": "off"})
        while not self._over:
            self.starts += 1
            ending = "stop"
            try:
                await self._live(config)
            except* Halted:
                pass
            except* StoreLost:
                assert self.disk.meddled_since(self._born), "it stopped for no reason"
                ending = "lost"
            except* (SyncFailed, OSError):
                assert self.disk.failed_since(self._born), "it stopped for no reason"
                ending = "error"
            self.history.append(self.disk.halted or ending)
            self._die()
            for plain in self._sockets:
                if plain.fileno() >= 0:
                    trio.lowlevel.notify_closing(plain)
                    plain.close()
            self._sockets.clear()
            if self.disk.halted == "power" and self.chooser.random() < 0.5:
                self._set_model_back()
            self.disk.resume()
            await trio.sleep(self.chooser.choice((0, 0.05, 3)))

    async def _live(self, config):
        self._born = len(self.disk.operations)
        with lock.exclusive(self.paths) as held:
            self.store = Store(Writer(self.paths, app.CATALOG, held, segment_bytes=SEGMENT_BYTES))
            clean = False
            try:
                with trio.CancelScope() as self._life:
                    await runtime.run(app.FEATURES, self.paths, config, self.store)
                    clean = True
            finally:
                self.store.close(seal=clean)

    def _die(self):
        self.up = False
        self._life.cancel()
        for plain in self._sockets:
            with suppress(OSError):
                plain.shutdown(socket.SHUT_RDWR)

    def _set_model_back(self):
        shutil.rmtree(self.paths.derived, ignore_errors=True)
        for path, content in self.chooser.choice(self._earlier_models).items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)

    def _notified(self, state):
        self.up = state == "READY=1" and not self.disk.halted
        self._changed.ring()

    async def _take_controls(self, daemon, task_status):
        self._server = daemon.server
        task_status.started()

    async def _as_on_a_thread(self, function, *arguments, limiter=None, **_):
        await trio.lowlevel.checkpoint_if_cancelled()
        async with _holding(limiter):
            await self._dawdle()
            result = function(*arguments)
            await self._dawdle()
        return result

    async def _dawdle(self):
        if self.chooser.random() < 0.15:
            with trio.CancelScope(shield=True):
                await trio.sleep(self.chooser.choice((0.001, 0.02)))


@asynccontextmanager
async def _holding(limiter):
    if limiter is None:
        yield
        return
    borrower = object()
    try:
        limiter.acquire_on_behalf_of_nowait(borrower)
    except trio.WouldBlock:
        await limiter.acquire_on_behalf_of(borrower)
    try:
        yield
    finally:
        limiter.release_on_behalf_of(borrower)


class _Unwatched:
    def follow(self, *_):
        pass

    unfollow = close = follow


class Link:
    """One connection. Raises ConnectionError once it is lost."""

    def __init__(self, plain):
        self.socket = plain
        self._received = b""

    def send(self, method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            self.socket.sendall(json.dumps(request).encode() + b"\n")
        except OSError as error:
            raise ConnectionError from error

    async def receive(self):
        while b"\n" not in self._received:
            try:
                await trio.lowlevel.wait_readable(self.socket)
                data = self.socket.recv(2**16)
            except (OSError, ValueError, trio.ClosedResourceError) as error:
                raise ConnectionError from error
            if not data:
                raise ConnectionError
            self._received += data
        line, self._received = self._received.split(b"\n", 1)
        return json.loads(line)

    async def __call__(self, method, /, **params):
        self.send(method, params)
        while "id" not in (reply := await self.receive()):
            pass
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def close(self):
        self.socket.close()


class Caller:
    """Repeats a request until it is answered, as the clients do."""

    def __init__(self, world):
        self.world = world
        self.link = None
        self.losses = 0

    async def __call__(self, method, /, **params):
        while True:
            try:
                return await self.once(method, **params)
            except ConnectionError:
                pass
            except Refused as refused:
                # Damage does not pass, and repeating the request would never end.
                if refused.kind != "storage" or "damaged" in refused.message:
                    raise

    async def once(self, method, /, **params):
        """Raises ConnectionError if nobody can tell whether it happened."""
        self.link = self.link or await self.world.connect()
        try:
            return await self.link(method, **params)
        except Refused as refused:
            if refused.kind not in ("stopping", "cancelled"):
                raise
        except ConnectionError:
            pass
        self.hang_up()
        raise ConnectionError

    def hang_up(self):
        if self.link:
            self.link.close()
            self.link, self.losses = None, self.losses + 1
