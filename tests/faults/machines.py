"""Three real stores in one process, and a folder that a program copies between them, badly.

Each machine has its own copy of the folder and its own clock. Changes reach the other copies late,
in any order, twice, or half written. Any request may fail, before or after it takes effect.
"""

import itertools
import random
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

import structlog.testing
import trio

from recalld import app
from recalld.core.config import Config
from recalld.core.places import PlaceError, Usage
from recalld.core.privacy.gate import Privacy
from recalld.core.store.store import Store
from recalld.core.store.writer import Writer
from recalld.features.purge.methods import Purger
from recalld.features.sync.member import Member
from recalld.features.teams.memberships import Memberships
from recalld_protocol.paths import Paths

_SKEWS = (timedelta(), timedelta(seconds=-30), timedelta(days=365), timedelta(days=-365))
_NO_VECTORS = SimpleNamespace(backlog=lambda: 0, stored=lambda *_: ("", {}), offer=lambda *_: None)


class Copy:
    """One machine's copy of the folder. Of two changes to a name, the later one stands."""

    address = "/place"

    def __init__(self, network):
        self.files, self.versions, self.inbox, self.usage = {}, {}, [], Usage()
        self._network = network

    def list(self, prefix):
        self._network.maybe_fail()
        return sorted(name for name in self.files if name.startswith(prefix))

    def get(self, name):
        self._network.maybe_fail()
        return self.files.get(name)

    def put(self, name, data):
        self._network.maybe_fail()
        self._network.written.add(data)
        self._network.spread(self, name, data)
        self._network.maybe_fail()

    def delete(self, names):
        for name in sorted(set(names) & set(self.files)):
            self._network.maybe_fail()
            self._network.spread(self, name, None)

    def take(self, version, name, data):
        if version >= self.versions.get(name, 0):
            self.versions[name] = version
            self.files.pop(name, None)
            self.files.update({} if data is None else {name: data})

    def create(self):
        pass

    close = create


class Network:
    def __init__(self, chooser):
        self.chooser, self.copies, self.written, self.failing = chooser, [], set(), 0
        self._versions = itertools.count(1)

    def maybe_fail(self):
        if self.chooser.random() < self.failing:
            raise PlaceError("down", "It is down.", "Wait.")

    def spread(self, source, name, data):
        change = (next(self._versions), name, data)
        for copy in self.copies:
            copy.take(*change) if copy is source else copy.inbox.append(change)

    def deliver(self, copy, share=1):
        changes, copy.inbox = copy.inbox, []
        self.chooser.shuffle(changes)
        for version, name, data in changes:
            luck = self.chooser.random()
            if luck < share:
                copy.take(version, name, data)
            elif data and luck < share + 0.1:
                copy.take(version, name, data[: len(data) // 2])
            if luck >= share or (share < 1 and luck < 0.1):
                copy.inbox.append((version, name, data))

    def snapshot(self):
        return dict(self.copies[0].files)

    def roll_back(self, files):
        for copy in self.copies:
            copy.files, copy.versions, copy.inbox = dict(files), {}, []


class Machine:
    def __init__(self, world, name):
        self.name, self.world, self.paths = name, world, Paths(world.folder / name)
        self.skew, self.copy = world.chooser.choice(_SKEWS), Copy(world.network)
        world.network.copies.append(self.copy)
        Path(self.paths.data).mkdir()
        self.store = Store(Writer(self.paths, app.CATALOG))
        self.config = Config(
            Path(self.paths.config),
            app.SECTIONS,
            dict.fromkeys(("RECALLD_SYNC_MACHINE", "RECALLD_SYNC_NAME"), name),
        )
        self.forget_the_unlogged()

    def forget_the_unlogged(self):
        """As a kill does."""
        store, config, privacy = self.store, self.config, Privacy(self.config)
        self.purger = Purger(store, config, privacy, self.paths, AsyncMock(), [])
        carry_out = partial(self.purger.carry_out, "sync")
        self.member = Member(store, config, privacy, self.paths, carry_out, _NO_VECTORS)
        self.teams = Memberships(store, config, privacy, self.paths, carry_out)

    @property
    def db(self):
        return self.store.writer.model.db

    async def exchange(self, *, asked=False, team=None):
        member = self.teams.of(team) if team else self.member
        await member.attempt(asked=asked)
        kinds = {problem.kind for problem in member.problems}
        expected = {"place", "waiting", "damaged", "clock"} | ({"key"} if team else set())
        assert kinds <= expected, member.problems
        return kinds - {"clock"}

    async def purge(self, params):
        await self.purger.purge(SimpleNamespace(sent=params, actor="test"), params)


class World:
    """`at` makes a machine the one whose clock and folder are in use."""

    def __init__(self, folder, seed):
        self.folder, self.chooser = folder, random.Random(seed)
        self.network, self.machines, self._current = Network(self.chooser), [], None
        self._ticks = itertools.count()

    def at(self, machine):
        self._current = machine
        return machine

    @contextmanager
    def running(self):
        world = self

        class Clock(datetime):
            @staticmethod
            def now(_):
                elapsed = timedelta(seconds=next(world._ticks))
                return datetime(2026, 1, 1, tzinfo=UTC) + elapsed + world._current.skew

        replacements = {
            "trio.to_thread.run_sync": _at_once,
            "trio.from_thread.check_cancelled": lambda: None,
            "secrets.token_hex": lambda size: self.chooser.randbytes(size).hex(),
            "recalld.core.store.writer.datetime": Clock,
            "recalld.core.store.rewriting.datetime": Clock,
            "recalld.features.sync.exchange.datetime": Clock,
            "recalld.features.teams.exchange.datetime": Clock,
            "recalld.features.sync.rounds.open_place": lambda *_, **__: self._current.copy,
        }
        with ExitStack() as stack:
            for name, replacement in replacements.items():
                stack.enter_context(patch(name, replacement))
            stack.enter_context(structlog.testing.capture_logs())
            for name in ("laptop", "server", "desktop", "latecomer"):
                self.machines.append(Machine(self, name))
                stack.callback(self.machines[-1].store.close, seal=False)
            yield


async def _at_once(function, *arguments, **_):
    await trio.lowlevel.checkpoint()
    return function(*arguments)
