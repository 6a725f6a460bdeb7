"""A seeded story of three machines, and what must hold once all has arrived.

Every text has a word of its own, so the checks need no knowledge of stamps or generations.
"""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from recalld.features.capture import recording
from recalld.features.memory import constraints, saving
from recalld.features.memory import queries as memories
from recalld.features.sessions import placement
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.events import EntryContent
from recalld_protocol.entries import Text
from recalld_protocol.errors import Refusal
from recalld_protocol.markers import LEVELS
from recalld_protocol.memory import Memory
from recalld_protocol.purge import Purge
from tests.faults.machines import World
from tests.faults.world import scratch
from tests.support.daemon import files_holding
from tests.support.spaces import opened

STEPS = 60
_ROUNDS_MAX = 12


@dataclass
class Past:
    """Of one memory or session. `owed` are the levels that nobody has lowered since."""

    words: list[str] = field(default_factory=list)
    owed: set[str] = field(default_factory=set)
    purged: bool = False


def run(seed, story=None):
    with scratch() as folder:
        world = World(folder, seed)
        with world.running():
            try:
                trio.run((story or Story)(world).tell)
            except BaseExceptionGroup as group:
                group.exceptions[0].add_note(f"seed {seed}")
                raise group.exceptions[0] from None


class Story:
    def __init__(self, world):
        self.world, self.chooser, self.network = world, world.chooser, world.network
        *self.machines, self.latecomer = world.machines
        self.words = (f"word{number}x" for number in itertools.count())
        self.pasts, self.key, self.snapshot = {}, None, {}
        self.erased, self.overwritten, self.local_only = set(), set(), set()

    async def tell(self):
        steps = {
            self.add: 3,
            self.edit: 8,
            self.classify: 4,
            self.talk: 5,
            self.exchange: 20,
            self.purge: 1.5,
            self.kill: 1,
            self.forget: 0.4,
            self.roll_back: 0.4,
        }
        async with trio.open_nursery() as nursery:
            for machine in self.world.machines:
                nursery.start_soon(machine.store.run)
            await self.begin()
            self.network.failing = self.chooser.choice((0, 0.02, 0.1))
            for step in self.chooser.choices(list(steps), list(steps.values()), k=STEPS):
                await step(self.world.at(self.chooser.choice(self.machines)))
            self.network.failing = 0
            for machine in self.machines:
                # One that was forgotten is waited for again once it writes.
                await self.add(self.world.at(machine))
            await self.settle()
            # The place alone must have it all.
            self.machines.append(self.latecomer)
            await self.join(self.latecomer)
            await self.settle()
            self.check()
            nursery.cancel_scope.cancel()

    async def begin(self):
        first, *others = self.machines
        self.key = await self.world.at(first).member.create("/place")
        await first.exchange()
        for machine in others:
            await self.join(machine)

    async def join(self, machine):
        self.network.deliver(machine.copy)
        await self.world.at(machine).member.join("/place", self.key)

    async def add(self, machine):
        id, word = saving.new_id(), next(self.words)

        def decide(tx):
            times = {"created_at": tx.now, "updated_at": tx.now}
            saving.save(tx, Memory(id=id, revision=1, content=f"Note {word}", **times))

        await machine.store.maintain(decide)
        self.pasts[id] = Past([word])

    async def edit(self, machine):
        if not (memory := self.some_memory(machine)):
            return
        word = next(self.words)
        change = self.chooser.choice(
            [
                *[{"content": f"Note {word}"}] * 4,
                {"tags": (word,)},
                {"priority": self.chooser.randrange(100)},
                {"status": self.chooser.choice(("active", "expired", "deleted"))},
            ]
        )
        await self.revise(machine, memory, **change)
        if "content" in change:
            self.pasts[memory.id].words.append(word)
            self.overwritten.add(memory.content.split()[-1])
            self.local_only.update([word] * (memory.classification == "local-only"))

    async def classify(self, machine):
        level = self.chooser.choice(LEVELS)
        if not (memory := self.some_memory(machine)) or level == memory.classification:
            return
        await self.revise(machine, memory, classification=level)
        past = self.pasts[memory.id]
        past.owed -= set(LEVELS[LEVELS.index(level) : LEVELS.index(memory.classification) + 1])
        past.owed.add(level)
        if memory.classification == "local-only":
            self.local_only.discard(memory.content.split()[-1])

    async def talk(self, machine):
        """Mostly in a session of its own, and at times in another machine's."""
        owner = self.chooser.choice([machine] * 9 + self.machines)
        id, word = f"{owner.name}{self.chooser.randrange(2)}", next(self.words)

        def decide(tx):
            session = recording.describe(tx, machine.config.settings, id)
            said = EntryContent(at=tx.now, role="user", blocks=[Text(text=f"Say {word}")], chars=9)
            tree, arrival = (
                sessions.StoredTree(tx.db, session),
                placement.Arrival(saving.new_id(), content=said),
            )
            tx.emit(placement.place(session.about, tree, [arrival]))
            recording.flush(tx, machine.config.settings, [sessions.require(tx.db, id)], "quit")

        await machine.store.maintain(decide)
        self.pasts.setdefault(id, Past()).words.append(word)

    async def purge(self, machine):
        held = {id: words for id in self.pasts if (words := self.words_held(machine, id))}
        if not held:
            return
        id = self.chooser.choice(sorted(held))
        if self.chooser.random() < 0.6:
            word = self.chooser.choice(held[id])
            await machine.purge(Purge(text=word))
            self.erased.add(word)
            self.pasts[id].purged |= id.startswith("m_")
        else:
            await machine.purge(Purge(memory=id) if id.startswith("m_") else Purge(session=id))
            self.erased.update(held[id])
            self.pasts[id].purged = True

    async def exchange(self, machine):
        self.network.deliver(machine.copy, self.chooser.choice((0, 0.5, 0.9, 1, 1)))
        await machine.exchange()

    async def kill(self, machine):
        machine.forget_the_unlogged()

    async def forget(self, machine):
        """By mistake, since none is lost."""
        with suppress(Refusal):
            await machine.member.forget(self.chooser.choice(self.machines).name)

    async def roll_back(self, _):
        now = self.network.snapshot()
        self.network.roll_back(self.chooser.choice((self.snapshot, {})))
        self.snapshot = now

    async def settle(self):
        for _ in range(_ROUNDS_MAX):
            before, troubles = [machine.store.seq for machine in self.machines], set()
            for machine in self.machines:
                self.network.deliver(machine.copy)
                troubles |= await self.world.at(machine).exchange(asked=True)
            quiet = not troubles and not any(machine.copy.inbox for machine in self.machines)
            if quiet and before == [machine.store.seq for machine in self.machines]:
                return
        raise AssertionError("they never fell silent")

    def check(self):
        machines = self.machines
        # By their nonces, so that half of an object counts as all of it.
        there = {data[:24] for copy in self.network.copies for data in copy.files.values()}
        in_place = self.plain(data for data in self.network.written if data[:24] in there)
        for word in self.erased:
            assert word not in in_place, f"an erased text is in the place: {word}"
            for machine in machines:
                home = Path(machine.paths.data)
                assert not files_holding(home, word), f"an erased text is on a store: {word}"
        ever_sent = self.plain(self.network.written)
        assert not [word for word in self.local_only if word in ever_sent], "local-only text left"
        for id, past in self.pasts.items():
            states = [self.state(machine, id) for machine in machines]
            assert states == states[:1] * len(states), f"they differ: {id} {states}"
            held = {word for machine in machines for word in self.words_held(machine, id)}
            lost = set(past.words) - held - self.erased
            assert past.purged or not lost, f"an acknowledged text is in no history: {lost}"
            for memory in filter(None, (memories.find(machine.db, id) for machine in machines)):
                owed = max(map(LEVELS.index, past.owed), default=0)
                assert LEVELS.index(memory.classification) >= owed, f"a level was lowered: {id}"
                stale = memory.content.split()[-1] in self.overwritten & set(past.words)
                local = memory.classification == "local-only"
                assert past.purged or local or not stale, f"an overwritten text is back: {id}"

    def plain(self, objects):
        return b"".join(opened(self.key, data) for data in objects if data).decode()

    def state(self, machine, id):
        if session := sessions.find(machine.db, id):
            entries = list(sessions.entries(machine.db, session, 1, 0, active_only=False))
            return sorted((each.id, each.blocks[0].text, each.pending) for each in entries) or None
        if not (memory := memories.find(machine.db, id)):
            return self.state_of_absent(id)
        if memory.classification == "local-only":
            return "local-only"
        return memory.content, memory.classification, memory.status, memory.tags, memory.priority

    def state_of_absent(self, id):
        """A memory that was local-only before it was ever sent is on one machine."""
        found = filter(None, (memories.find(machine.db, id) for machine in self.machines))
        return "local-only" if any(each.classification == "local-only" for each in found) else None

    def words_held(self, machine, id):
        texts = [each.content for each in memories.select(machine.db, "WHERE id = ?", (id,))]
        if session := sessions.find(machine.db, id):
            entries = sessions.entries(machine.db, session, 1, 0, active_only=False)
            texts = [each.blocks[0].text for each in entries]
        return [word for word in self.pasts[id].words if any(word in text for text in texts)]

    def some_memory(self, machine):
        held = list(memories.select(machine.db, "WHERE current ORDER BY id"))
        return self.chooser.choice(held) if held else None

    async def revise(self, machine, memory, **changes):
        await machine.store.maintain(
            lambda tx: saving.record(tx, constraints.revise(memory, tx.now, None, **changes))
        )
