"""Agents at work while everything around them goes wrong."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

import trio

from tests.faults import meddling
from tests.faults import world as worlds
from tests.faults.model import Model, check_files
from tests.faults.world import Caller
from tests.support.daemon import Refused

TTL_SECONDS = 1


def simulate(seed, agents=3, steps=3, meddle=False):
    """Returns how each of the daemon's lives ended, and what the agents were told."""

    async def story(world):
        model, call = Model(), Caller(world)
        tally = await call("memory.add", content="tally", tags=["tally"], request_id="tally")
        async with trio.open_nursery() as listening:
            listening.start_soon(_subscribe, world, model)
            async with trio.open_nursery() as trouble:
                trouble.start_soon(_meddle if meddle else _make_trouble, world)
                async with trio.open_nursery() as working:
                    for number in range(agents):
                        working.start_soon(Agent(world, model, number, tally["id"]).work, steps)
                trouble.cancel_scope.cancel()
            world.disk.faults.clear()
            if meddle:
                world.disk.amid_sync = None
                # An idle daemon can put back only what it gets the time to notice.
                await trio.sleep(1)
            await world.restart("power")
            await model.check(call)
            while len(model.commits) < world.store.log.seq:
                await trio.sleep(0.05)
                assert trio.current_time() < 1000, "the subscriber fell behind for good"
            listening.cancel_scope.cancel()
        model.check_commits()
        check_files(world, model.purged)
        return world.history, model

    return worlds.run(seed, story, lean=bool(seed % 10))


async def _make_trouble(world):
    chooser = world.chooser
    for _ in range(chooser.randrange(5)):
        await trio.sleep(chooser.choice((0.002, 0.02, 0.3)))
        await world.ready()
        match chooser.choice(("disk", "disk", "disk", "restart", "clock", "suspend", "stall")):
            case "disk" if not world.disk.faults:
                after = chooser.randrange(12)
                world.disk.arm(chooser.choice(("error", "error", "kill", "power")), after)
                if chooser.random() < 0.3:
                    world.disk.arm("power", after + chooser.randint(1, 10))
            case "restart":
                world.remember_model()
                await world.restart(chooser.choice(("stop", "kill", "power")))
            case "clock":
                world.wall_offset += timedelta(hours=chooser.choice((-9000, -1, 1, 9000)))
            case "suspend":
                # The monotonic clock sleeps with the machine. Only the date moves on.
                world.wall_offset += timedelta(hours=8)
            case "stall":
                world.clock.jump(2 * TTL_SECONDS)


async def _meddle(world):
    """Change the store's files, between two writes or amid one."""
    chooser = world.chooser
    for _ in range(chooser.randint(1, 3)):
        await trio.sleep(chooser.choice((0, 0.002, 0.02)))
        await world.ready()
        change = partial(chooser.choice(meddling.CHANGES), world.home)
        if chooser.random() < 0.5:
            world.disk.amid_sync = change
            await world.store.committed.wait()
            # What was acknowledged must be safe already, and not only after a later check.
            if not world.disk.amid_sync:
                await world.restart("power")
            world.disk.amid_sync = None
        else:
            world.disk.meddle(change)
        await trio.sleep(1)


async def _subscribe(world, model):
    epoch = None
    while True:
        link = await world.connect()
        with suppress(ConnectionError):
            try:
                epoch = (await link("subscribe", after=len(model.commits), epoch=epoch))["epoch"]
            except Refused as refused:
                assert refused.kind == "stopping", "a commit that was announced is lost"
                continue
            while world.chooser.random() > 0.03 and "params" in (note := await link.receive()):
                model.commits.append(note["params"]["commit"])
        link.close()


class Agent:
    def __init__(self, world, model, number, tally):
        self._world = world
        self._chooser = world.chooser
        self._model = model
        self._name = f"agent{number}"
        self._tally = tally
        self._facts = []
        self._call = Caller(world)

    async def work(self, steps):
        tasks = (self._remember, self._record, self._count, self._count, self._share)
        for step in range(steps):
            await trio.sleep(self._chooser.choice((0, 0, 0.01, 0.1)))
            await self._chooser.choice(tasks)(f"{self._name}x{step}")
        if self._facts and self._chooser.random() < 0.1:
            await self._purge(*self._facts[0])
        self._call.hang_up()

    async def _purge(self, id, word):
        await self._call("purge", memory=id, request_id=f"purge {word}")
        del self._model.facts[id]
        self._model.purged.append(word)

    async def _remember(self, word):
        content = word + self._chooser.choice(("", "", " and so on" * 100))
        added = await self._write("memory.add", content=content, request_id=word)
        if added:
            assert added["created"], "a repeat did not get the first outcome"
            self._model.facts[added["id"]] = content
            self._facts.append((added["id"], word))

    async def _record(self, word):
        blocks = [{"type": "text", "text": word * self._chooser.choice((1, 150))}]
        entries = [
            {"id": f"{word}-{n}", "at": "2026-01-01T00:00:00Z", "role": "user", "blocks": blocks}
            for n in range(2)
        ]
        if self._chooser.random() < 0.3:
            await self._call("session.open", session=self._name)
        # An entry's identity alone makes a repeat harmless.
        request_id = self._chooser.choice((word, None))
        if await self._write(
            "session.append", session=self._name, entries=entries, request_id=request_id
        ):
            self._model.entries.setdefault(self._name, []).extend(each["id"] for each in entries)

    async def _count(self, word):
        """Read, change and write back. Only the lease keeps an update from being lost."""
        asked, before = trio.current_time(), self._troubles()
        if not (fence := await self._acquire(word, "exclusive")):
            return
        granted = trio.current_time()
        content = (await self._call("memory.get", id=self._tally))["content"]
        await trio.sleep(self._chooser.choice((0, 0, 0.5, 1.5)) * TTL_SECONDS)
        if self._chooser.random() < 0.2:
            renewing = trio.current_time()
            with suppress(Refused):
                await self._call("lease.renew", **fence)
                asked, granted = renewing, trio.current_time()
        overdue = trio.current_time() > granted + TTL_SECONDS
        edit = {"id": self._tally, "content": f"{content} {word}", "reason": str(fence["token"])}
        try:
            if await self._write("memory.edit", **edit, lease=fence, request_id=word):
                self._model.tally.append(word)
                assert not overdue or before != self._troubles(), "a stale holder wrote"
            await self._write("lease.release", **fence, request_id=f"end {word}")
        except Refused as refused:
            assert refused.kind == "stale_token", refused
            due = trio.current_time() >= asked + TTL_SECONDS - 1e-6
            assert due or before != self._troubles(), "a lease ended early"

    async def _share(self, word):
        """Leaves its lease to end by itself."""
        if await self._acquire(word, "shared") and self._chooser.random() < 0.5:
            self._call.hang_up()

    async def _acquire(self, word, mode):
        bound = self._chooser.random() < 0.5
        try:
            grant = await self._call(
                "lease.acquire",
                name="tally",
                mode=mode,
                bound=bound,
                ttl_ms=TTL_SECONDS * 1000,
                wait_ms=self._chooser.choice((0, 5000, 5000, 5000)),
                request_id=None if bound else f"take {word}",
            )
        except Refused as refused:
            assert refused.kind == "lease_held", refused
            return None
        return {"name": "tally", "token": grant["token"]}

    async def _write(self, method, **params):
        """The result, or None if the disk refused the only attempt, which must leave no trace."""
        if self._call.link and self._chooser.random() < 0.15:
            with suppress(ConnectionError):
                self._call.link.send(method, params)
            self._call.hang_up()
        else:
            try:
                return await self._call.once(method, **params)
            except Refused as refused:
                if refused.kind != "storage":
                    raise
                return None
            except ConnectionError:
                pass
        return await self._call(method, **params)

    def _troubles(self):
        return self._world.starts, self._call.losses
