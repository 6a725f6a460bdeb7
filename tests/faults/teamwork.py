"""A seeded story of a team of three, one of whom may be shut out, and of a member who joins last.

Every text has a word of its own, so the checks need no knowledge of versions or generations.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import trio
from msgspec.structs import replace

from recalld.features.capture import recording
from recalld.features.memory import constraints, saving
from recalld.features.memory import queries as memories
from recalld.features.projects import folders
from recalld.features.projects.methods import register
from recalld.features.sessions import content, placement
from recalld.features.sessions import queries as sessions
from recalld.features.teams import incoming, queries
from recalld.features.teams.events import EpisodesSwitched, Shared, Withdrawn
from recalld_protocol.entries import Entry, Text, Thinking
from recalld_protocol.errors import Refusal
from recalld_protocol.markers import LEVELS
from recalld_protocol.memory import Memory
from recalld_protocol.purge import Purge
from tests.support.daemon import files_holding
from tests.support.spaces import opened

STEPS = 60
_ROUNDS_MAX = 12


@dataclass
class Work:
    """One memory or session. `words` are all that it has had and not lost to a purge."""

    author: object
    words: list[str]
    shared: bool = False


class Story:
    def __init__(self, world):
        self.world, self.chooser, self.network = world, world.chooser, world.network
        *self.machines, self.latecomer = world.machines
        self.words = (f"word{number}x" for number in itertools.count())
        self.folder = folders.probe("/srv/shop")
        self.works, self.authors, self.snapshot, self.keys = {}, {}, {}, []
        self.team = self.leaver = None
        # Words that no teammate may be left with, and those that must never leave their store.
        self.erased, self.private = set(), set()
        self.after_the_key, self.rekeyed = set(), set()
        self.accepted, self.dropped, self.levels = set(), set(), {}

    async def tell(self):
        steps = {
            self.add: 5,
            self.edit: 8,
            self.talk: 4,
            self.exchange: 22,
            self.decide: 4,
            self.purge: 2,
            self.withdraw: 0.7,
            self.purge_a_copy: 0.7,
            self.kill: 1,
            self.roll_back: 0.4,
            self.shut_out: 0.5,
            self.enter_the_key: 2,
        }
        async with trio.open_nursery() as nursery:
            for machine in self.world.machines:
                nursery.start_soon(machine.store.run)
            await self.begin()
            failing = self.chooser.choice((0, 0.02, 0.1))
            for step in self.chooser.choices(list(steps), list(steps.values()), k=STEPS):
                self.network.failing = failing
                await step(machine := self.world.at(self.chooser.choice(self.machines)))
                self.check_rules_and_levels(machine)
            self.network.failing = 0
            await self.end()
            self.check()
            nursery.cancel_scope.cancel()

    async def begin(self):
        first, *others = self.machines
        self.keys.append(await self.world.at(first).teams.create("/place", await self.ids(first)))
        self.team = queries.teams(first.db)[0].id
        await first.exchange(team=self.team)
        for machine in others:
            await self.join(machine)
        for machine in self.machines:
            await self.emit(machine, EpisodesSwitched(team=self.team, shared=True))

    async def end(self):
        self.machines = [each for each in self.machines if each is not self.leaver]
        for machine in (*self.machines, *self.machines):
            self.network.deliver(machine.copy)
            await self.world.at(machine).exchange(team=self.team)
        for machine in self.machines:
            if self.leaver and machine not in self.rekeyed:
                await self.join(machine)
        await self.settle()
        self.check()
        # The place alone must have it all.
        self.machines.append(self.latecomer)
        await self.join(self.latecomer)
        await self.settle()

    async def ids(self, machine):
        describe = partial(register, folder=self.folder)
        return ((await machine.store.maintain(describe)).project,)

    async def join(self, machine):
        self.network.deliver(machine.copy)
        await self.world.at(machine).teams.join("/place", await self.ids(machine), self.keys[-1])
        await machine.exchange(team=self.team)

    async def emit(self, machine, event):
        await self.world.at(machine).store.maintain(lambda tx: tx.emit(event))

    def word(self, machine, *, private=False):
        word = next(self.words)
        self.private.update([word] * private)
        self.authors[word] = machine
        self.after_the_key.update([word] * (machine in self.rekeyed))
        return word

    async def add(self, machine):
        shared = self.chooser.random() < 0.8
        id, word = saving.new_id(), self.word(machine, private=not shared)
        kind = self.chooser.choice(("fact", "fact", "rule"))
        level = self.chooser.choice(LEVELS[:-1])

        def decide(tx):
            times = {"created_at": tx.now, "updated_at": tx.now}
            memory = Memory(id=id, revision=1, content=f"Note {word}", **times)
            saving.save(tx, replace(memory, kind=kind, classification=level))
            tx.emit(*[Shared(team=self.team, memory=id)] * shared)

        await machine.store.maintain(decide)
        self.works[id] = Work(machine, [word], shared)

    async def edit(self, machine):
        if not (id := self.some_own(machine, "m_")):
            return
        work, memory = self.works[id], memories.require(machine.db, id)
        word = self.word(machine, private=not work.shared)
        change = self.chooser.choice(
            [
                *[{"content": f"Note {word}"}] * 4,
                {"kind": self.chooser.choice(("fact", "rule"))},
                {"classification": self.chooser.choice(LEVELS[:-1])},
                {"status": self.chooser.choice(("active", "expired", "deleted"))},
            ]
        )
        await machine.store.maintain(
            lambda tx: saving.record(tx, constraints.revise(memory, tx.now, None, **change))
        )
        work.words += [word] * ("content" in change)

    async def talk(self, machine):
        id, word = f"{machine.name}{self.chooser.randrange(2)}", self.word(machine)
        if id in self.works and not self.works[id].words:
            return
        thought = Thinking(text=self.word(machine, private=True))
        said = {
            "user": [Text(text="Find out why the nightly invoice export times out")],
            "assistant": [thought, Text(text=f"The export failed because {word} lacked an index.")],
        }

        def decide(tx):
            session = recording.describe(tx, machine.config.settings, id, self.folder)
            entries = [Entry(id=saving.new_id(), at=tx.now, role=r, blocks=said[r]) for r in said]
            arrivals = [placement.Arrival(e.id, content=content.recorded(e, e)) for e in entries]
            tx.emit(placement.place(session.about, sessions.StoredTree(tx.db, session), arrivals))
            recording.flush(tx, machine.config.settings, [sessions.require(tx.db, id)], "quit")

        await machine.store.maintain(decide)
        self.works.setdefault(id, Work(machine, [], shared=True)).words.append(word)

    async def decide(self, machine):
        if offers := queries.offers(machine.db, "outcome IS NULL"):
            offer = self.chooser.choice(offers)
            await machine.store.maintain(partial(incoming.accept, id=offer.id))
            self.accepted.add((machine, offer.memory.content))

    async def purge(self, machine):
        if not (id := self.some_own(machine)):
            return
        work = self.works[id]
        if self.chooser.random() < 0.5 and len(work.words) > 1:
            word = work.words.pop(self.chooser.randrange(len(work.words)))
            await machine.purge(Purge(text=word))
            self.erased.add(word)
        else:
            await machine.purge(Purge(memory=id) if id.startswith("m_") else Purge(session=id))
            self.erased.update(work.words)
            work.words, work.shared = [], False

    async def withdraw(self, machine):
        if id := self.some_own(machine, "m_"):
            await self.emit(machine, Withdrawn(team=self.team, kind="memory", source=id))
            self.erased.update(self.works[id].words)
            self.works[id].shared = False

    async def purge_a_copy(self, machine):
        """It is then this member's loss alone."""
        if copies := self.copies(machine):
            copy = self.chooser.choice(copies)
            await machine.purge(Purge(memory=copy.id))
            self.dropped.add((machine, copy.id))

    async def exchange(self, machine):
        self.network.deliver(machine.copy, self.chooser.choice((0, 0.5, 0.9, 1, 1)))
        await machine.exchange(team=self.team)

    async def kill(self, machine):
        machine.forget_the_unlogged()

    async def roll_back(self, _):
        now = self.network.snapshot()
        self.network.roll_back(self.chooser.choice((self.snapshot, {})))
        self.snapshot = now

    async def shut_out(self, machine):
        other = self.chooser.choice(self.machines)
        known = {each.name for each in queries.origins(machine.db, self.team).values()}
        if not self.leaver and other is not machine and other.name in known:
            self.keys.append(await machine.teams.shut_out(self.team, other.name))
            self.leaver = other
            self.rekeyed.add(machine)

    async def enter_the_key(self, machine):
        if self.leaver and machine is not self.leaver:
            try:
                await machine.teams.join("/place", await self.ids(machine), self.keys[-1])
            except Refusal:
                # Its card has yet to arrive, or the place is down.
                return
            self.rekeyed.add(machine)

    async def settle(self):
        for _ in range(_ROUNDS_MAX):
            before, troubles = [machine.store.seq for machine in self.machines], set()
            for machine in self.machines:
                self.network.deliver(machine.copy)
                troubles |= await self.world.at(machine).exchange(asked=True, team=self.team)
            quiet = not troubles and not any(machine.copy.inbox for machine in self.machines)
            if quiet and before == [machine.store.seq for machine in self.machines]:
                return
        raise AssertionError("they never fell silent")

    def check_rules_and_levels(self, machine):
        for copy in self.copies(machine):
            in_force = copy.kind == "rule" and copy.status == "active"
            accepted = (machine, copy.content) in self.accepted
            assert accepted or not in_force, "a rule is in force unasked"
            level = LEVELS.index(copy.classification)
            assert level >= self.levels.get((machine, copy.id), 0), "a level was lowered"
            self.levels[machine, copy.id] = level

    def check(self):
        # By their nonces, so that half of an object counts as all of it.
        there = {data[:24] for each in self.machines for data in each.copy.files.values()}
        in_place = self.plain((d for d in self.network.written if d[:24] in there), self.keys)
        ever_sent = self.plain(self.network.written, self.keys)
        assert not [word for word in self.private if word in ever_sent], "unshared text left"
        for_leaver = self.plain(self.network.written, self.keys[:1])
        assert not [w for w in self.after_the_key if w in for_leaver], "the leaver reads on"
        staying = {word: each for word, each in self.authors.items() if each is not self.leaver}
        for word in self.erased & set(staying):
            assert word not in in_place, f"an erased text is in the place: {word}"
            for machine in set(self.machines) - {staying[word]}:
                held = files_holding(Path(machine.paths.data), word)
                assert not held, f"an erased text is on a store: {word}"
        for id, work in self.works.items():
            if work.shared and work.author is not self.leaver:
                for machine in set(self.machines) - {work.author}:
                    self.check_copy(machine, id, work)
        for machine in self.machines:
            self.check_rules_and_levels(machine)

    def check_copy(self, machine, id, work):
        team = queries.require(work.author.db, self.team)
        item = team.own("memory" if id.startswith("m_") else "session", id)
        here = item.id_here(queries.generation(work.author.db, item))
        if item.kind == "session":
            session = sessions.find(machine.db, here)
            entries = (
                list(sessions.entries(machine.db, session, 1, 0, active_only=True))
                if session
                else []
            )
            text = " ".join(
                each.blocks[0].text for each in entries if each.author == work.author.name
            )
            assert all(word in text for word in work.words), f"they differ: {id} {text}"
        elif (machine, here) not in self.dropped:
            original, copy = memories.require(work.author.db, id), memories.find(machine.db, here)
            offers = queries.offers(machine.db, "memory = ? AND outcome IS NULL", here)
            latest = offers[0].memory if offers else copy
            active = latest and latest.status == "active"
            assert bool(active) == (original.status == "active"), f"they differ: {id} {latest}"
            if active:
                ours = (latest.content, latest.kind, latest.author)
                assert ours == (original.content, original.kind, work.author.name), "they differ"
                levels = [LEVELS.index(each.classification) for each in (latest, original)]
                assert levels[0] >= levels[1], "a level was lowered"

    def plain(self, objects, keys):
        return b"".join(opened(key, data) for data in objects for key in keys).decode()

    def copies(self, machine):
        return [each for each in memories.select(machine.db, "WHERE current") if each.author]

    def some_own(self, machine, prefix=""):
        own = [
            id
            for id, work in self.works.items()
            if work.author is machine and work.words and id.startswith(prefix)
        ]
        return self.chooser.choice(own) if own else None
