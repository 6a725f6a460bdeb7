"""A seeded history of every kind of event that a purge may change, written without a daemon."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from recalld.core.store.writer import Command, Repeatable
from recalld.features.agents.events import Attached
from recalld.features.bank import events as bank
from recalld.features.capture.events import Followed, SourceRead
from recalld.features.compaction.events import Cover, Summarised
from recalld.features.jobs.events import JobQueued, Started
from recalld.features.memory import queries as memories
from recalld.features.memory.events import Added, Revised
from recalld.features.observations import events as observations
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.learning.events import Contender, Judged
from recalld.features.retention.events import Withheld
from recalld.features.sessions import placement, queries
from recalld.features.sessions.events import (
    Compacted,
    Corrected,
    Described,
    EntryContent,
    Flushed,
    Moved,
    Placed,
    Rewritten,
)
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.teams import events as teams
from recalld_protocol.entries import Text, ToolCall, ToolResult
from recalld_protocol.memory import Memory

START = datetime(2026, 1, 1, tzinfo=UTC)
_SHOP = {"root": "/srv/shop", "cwd": "/srv/shop", "folder": "shop", "harness": "claude-code"}


class History:
    """Each text has a word of its own. `words` are all of them."""

    def __init__(self, chance, writer):
        self.words = []
        self._chance, self._writer = chance, writer
        self._said = {}
        team = {"team": "t", "place": "/mnt", "origin": "o", "member": "m", "projects": ("shop",)}
        self._commit(lambda tx: tx.emit(teams.Joined(**team)))

    def sessions(self):
        return [id for (id,) in self._writer.model.db.execute("SELECT id FROM sessions")]

    def memories(self):
        query = "SELECT id FROM memories WHERE current"
        return [id for (id,) in self._writer.model.db.execute(query)]

    def grow(self, steps):
        often = (self._open, self._work, self._work, self._note, self._refer, self._refer)
        for _ in range(steps):
            seldom = self._chance.random() < 0.12
            step = self._chance.choice((self._correct, self._switch) if seldom else often)
            self._commit(step if self._filled() else self._open)

    def _commit(self, step):
        request = Repeatable(self._id(), "of its text", None) if self._one_in(3) else None
        self._writer.commit([command := Command(step, request=request)])
        if command.error:
            raise command.error

    def _one_in(self, times):
        return not self._chance.randrange(times)

    def _id(self):
        return self._chance.randbytes(12).hex()

    def _word(self):
        self.words.append("".join(self._chance.choices("bcdfghjklmnpqrtvwxz", k=14)))
        return self.words[-1]

    def _filled(self):
        return list(queries.select(self._writer.model.db, "WHERE size"))

    def _entry(self, tx, session=None):
        """A session, and the key of one of its entries."""
        session = session or self._chance.choice(self._filled())
        position = self._chance.randint(1, session.size)
        return session.about.session, queries.at_position(tx.db, session, position)[1]

    def _content(self, role, block):
        at = START + timedelta(minutes=len(self.words))
        author = self._word() if role == "user" and self._one_in(2) else None
        return EntryContent(at=at, role=role, author=author, blocks=[block], chars=1)

    def _exchange(self):
        word, error = self._word(), f"ModuleNotFoundError: No module named '{self._word()}'"
        edit = {"file_path": f"/srv/shop/{word}.py", "old_string": "a", "new_string": word}
        yield "user", Text(f"Make the {word} tariff round to whole pence. Never push to {word}.")
        for tool, arguments, result in (
            ("Bash", {"command": "pytest"}, error),
            ("Bash", {"command": f"pip install {word}"}, "Installed. " * self._one_in(3) * 1600),
            ("Bash", {"command": "pytest"}, "3 passed"),
            ("Edit", edit, "Edited"),
            ("Bash", {"command": "git commit -F message"}, f"[main 7654321] Round {word}"),
        ):
            call = self._id()
            yield "assistant", ToolCall(call, tool, arguments)
            yield "tool", ToolResult(call, result, is_error=result == error)
        yield "assistant", Text(f"I kept the rounding in {word}.py, because floats would drift.")

    def _append(self, tx, id, arrivals):
        session = queries.require(tx.db, id)
        self._said[id] = [*self._said.get(id, ()), *arrivals]
        tx.emit(placement.place(session.about, queries.StoredTree(tx.db, session), arrivals))

    def _open(self, tx):
        id, kind = f'a "{self._id()}"', self._chance.choice(["fork", "subagent", "", "", "", ""])
        parent = self._chance.choice(self.sessions()) if kind and self.sessions() else None
        about = Described(session=id, name=self._word(), parent=parent, **_SHOP)
        tx.emit(replace(about, subagent=bool(parent) and kind == "subagent"))
        if parent and kind == "fork":
            self._append(tx, id, self._said[parent][:12])
        elif self._one_in(10):
            # A fork that is imported first brings its parent's entries.
            origin, shared = self._id(), self._arrivals()
            tx.emit(replace(about, parent=origin), Described(session=origin, **_SHOP))
            self._append(tx, id, shared)
            self._append(tx, origin, shared)
        self._work(tx, id)

    def _arrivals(self):
        return [
            placement.Arrival(self._id(), content=self._content(*each)) for each in self._exchange()
        ]

    def _work(self, tx, id=None):
        id = id or self._chance.choice(self.sessions())
        self._append(tx, id, self._arrivals())
        session, path = queries.require(tx.db, id), f"/transcripts/{self._chance.randrange(3)}"
        policy = Policy(tool=()) if self._one_in(5) else EVERYTHING
        last = queries.at_position(tx.db, session, session.size)[1]
        some = self._entry(tx, session)[1]
        if not self._one_in(5):
            tx.emit(Flushed(session=id, through=last, trigger="quit", policy=policy))
        cover, sections = Cover(first=some, last=last, entries=1), {"Objective": [self._word()]}
        job = self._id()
        others = [
            Moved(session=id, leaf=some),
            Compacted(session=id),
            Withheld(session=id, keys=[self._id()]),
            Attached(session=id, harness="pi"),
            Followed(session=id, path=path),
            SourceRead(session=id, path=path, format="pi", offset=session.size, lines=1, check=1),
            Summarised(id=self._id(), session=id, cover=cover, sections=sections),
            JobQueued(job=job, kind="distillation", session=id, spec={"keys": [some]}, tokens=1),
            Started(job=job, token=len(self.words), provider="p", input_tokens=1, output_tokens=1),
        ]
        tx.emit(*self._chance.sample(others, 3))

    def _correct(self, tx):
        id, key = self._entry(tx)
        content = self._content("user", Text(f"And keep {self._word()} small"))
        added = Placed(key=self._id(), id=self._id(), parent=key, content=content)
        rewritten = Rewritten(key=key, content=content)
        kinds = ({"inserted": [added]}, {"rewritten": [rewritten]})
        tx.emit(Corrected(session=id, **self._chance.choice(kinds)))

    def _note(self, tx):
        session = self._chance.choice([None, *self.sessions()])
        said = {"content": f"Pence go to {self._word()}", "updated_at": START}
        memory = Memory(id=self._id(), revision=1, session=session, created_at=START, **said)
        if self.memories() and self._one_in(3):
            old = memories.require(tx.db, self._chance.choice(self.memories()))
            tx.emit(Revised(memory=replace(old, revision=old.revision + 1, **said)))
            return
        if self._one_in(3):
            tx.emit(teams.Offered(team="t", id=self._id(), memory=memory))
        tx.emit(Added(memory=memory))
        if self._one_in(3):
            tx.emit(teams.Shared(team="t", memory=memory.id))

    def _refer(self, tx):
        (id, key), (other, other_key) = self._entry(tx), self._entry(tx)
        memory = self._chance.choice([*self.memories(), "none"])
        hit, rival = (Contender(each, {}) for each in self._chance.sample([key, memory], 2))
        judged = {"question": self._chance.choice("ab"), "verdict": "useful", "dense": False}
        said = {"kind": "observation", "text": self._word(), "at": START, "support": 1}
        observed, source = f"o{self._chance.randrange(4)}", observations.EntrySource(id, key)
        tx.emit(
            Injected(session=id, items=[Given(id=memory), Given(key=other_key)], tokens=1),
            Judged(hit=hit, rivals=[rival], session=other, **judged),
            observations.Observed(id=observed, sources=(source,), **said),
        )
        if self._one_in(12):
            sentences = (observations.Position(key, 0),)
            tx.emit(observations.Dismissed(id=observed, sentences=sentences))
        elif self._one_in(4):
            tx.emit(observations.Withdrawn(id=observed))

    def _switch(self, tx):
        on = not self._one_in(3)
        connected = bank.Connected(address="http://bank", store="s", terms="t")
        switches = (
            observations.Switched(distilling=on),
            teams.EpisodesSwitched(team="t", shared=on),
            teams.EpisodesSwitched(team="t", shared=on),
            connected if self._one_in(2) else bank.Disconnected(),
        )
        tx.emit(self._chance.choice(switches))
