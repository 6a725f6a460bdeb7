"""Real daemons in one space."""

import fnmatch
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import zstandard
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from tests.support.daemon import Daemon
from tests.support.relay import relaying
from tests.support.samples import git, repository


class Machine(Daemon):
    """It has its own `way` to the place, which can be cut: a link, or a relay to a bucket."""

    def __init__(self, name, address, stack, **environment):
        super().__init__(RECALLD_SYNC_MACHINE=name, **address.environment, **environment)
        self.address = address
        self._folder, self._link = address.folder, self.root / "place"
        if address.folder:
            self.way = str(address).replace(str(address.folder), str(self._link))
        else:
            port = urlsplit(self.environment["AWS_ENDPOINT_URL"]).port
            self.way, self._relay = str(address), stack.enter_context(relaying(port))
            self.environment["RECALLD_SYNC_ENDPOINT"] = self._relay.url
        self._set_cut(False)

    @contextmanager
    def offline(self):
        self._set_cut(True)
        # An exchange that was under way has ended after this one.
        assert "place" in self.problems()
        yield
        self._set_cut(False)

    def _set_cut(self, cut):
        if not self._folder:
            self._relay.is_cut = cut
        elif cut:
            self._link.unlink()
        else:
            self._link.symlink_to(self._folder)

    def problems(self):
        spaces = [self("sync.now")] if self("status")["space"] else []
        spaces += self("team.now")["teams"]
        return [each["kind"] for space in spaces for each in space["problems"]]

    def team(self):
        (found,) = self("team.status")["teams"]
        return found

    def share(self, content, **more):
        id = self.add(content, cwd=self.cwd, **more)
        self("team.share", id=id)
        return id

    def find(self, word):
        """The project's active memory that has it."""
        hits = self("memory.search", query=word, cwd=self.cwd)["hits"]
        assert len(hits) <= 1
        return hits[0] if hits else None

    def add(self, content, **more):
        return self("memory.add", content=content, **more)["id"]

    def get(self, id):
        return self("memory.get", id=id)

    def history(self, id):
        return [each["content"] for each in self("memory.history", id=id)["revisions"]]

    def said(self, session):
        entries = self("session.read", session=session)["entries"]
        return [block.get("text") for each in entries for block in each["blocks"]]

    def clone(self, name):
        folder = repository(self.root / name)
        git(folder, "remote", "add", "origin", f"https://example.invalid/{name}.git")
        return folder


class Space:
    """`place` is the test's own way in."""

    def __init__(self, address, stack):
        self.address, self.key, self._stack = address, None, stack
        self.place = stack.enter_context(closing(address.open()))
        if address.folder:
            address.folder.mkdir()

    def machine(self, name, **environment):
        return self._stack.enter_context(Machine(name, self.address, self._stack, **environment))

    def member(self, name, project="shop"):
        """It is in the team of its clone at `cwd`."""
        machine = self.machine(f"{name}-laptop", RECALLD_SYNC_NAME=name).start()
        self.admit(machine, project)
        return machine

    def admit(self, machine, project="shop"):
        machine.cwd = getattr(machine, "cwd", None) or str(machine.clone(project))
        way = machine.way if machine.address == self.address else str(self.address)
        if self.key:
            machine("team.join", place=way, key=self.key, cwd=machine.cwd)
        else:
            self.key = machine("team.create", place=way, cwd=machine.cwd)["key"]
        meet(machine)

    def join(self, name, **environment):
        machine = self.machine(name, **environment).start()
        if self.key:
            machine("sync.join", place=machine.way, key=self.key)
        else:
            self.key = machine("sync.create", place=machine.way)["key"]
        exchange(machine)
        return machine

    def objects(self, kind="[bp]"):
        return set(fnmatch.filter(self._names(), f"{'?' * 32}/{kind}*"))

    def contents(self):
        found = {name: self.place.get(name) for name in self._names()}
        return {name: data for name, data in found.items() if data is not None}

    def holds(self, text, *keys):
        """For one who has these keys, or else the space's."""
        return any(
            text.encode() in opened(key, data)
            for data in self.contents().values()
            for key in keys or [self.key]
        )

    def roll_back(self, contents):
        self.place.delete(self._names())
        for name, data in contents.items():
            self.place.put(name, data)

    def _names(self):
        return [name for prefix in self.place.list() for name in self.place.list(prefix)]


@contextmanager
def new_space(address):
    with ExitStack() as stack:
        yield Space(address, stack)


def exchange(*machines):
    for machine in machines:
        assert machine("sync.now")["problems"] == [], machine.stderr


def meet(*members):
    for member in members:
        assert member("team.now")["teams"][0]["problems"] == [], member.stderr


def opened(key, data):
    """An object's JSON, read as docs/sync.md describes it. Nothing if the key does not fit."""
    try:
        plain = Aead(bytes.fromhex(key.rpartition("-")[2])).decrypt(data)
    except CryptoError:
        return b""
    return zstandard.decompress(plain[32 + 64 + 1 :].partition(b"\n")[2])
