"""Real daemons in one space."""

import fnmatch
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import zstandard
from nacl.secret import Aead

from tests.support.daemon import Daemon
from tests.support.relay import relaying
from tests.support.samples import git, repository


class Machine(Daemon):
    """It has its own `way` to the place, which can be cut: a link, or a relay to a bucket."""

    def __init__(self, name, address, stack, **environment):
        super().__init__(RECALLD_SYNC_MACHINE=name, **address.environment, **environment)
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
        assert self.problems() == ["place"]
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
        return [each["kind"] for each in self("sync.now")["problems"]]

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

    def holds(self, text):
        return any(
            text.encode() in opened(self.key, data) for data in self.contents().values() if data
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


def opened(key, data):
    """An object's JSON, read as docs/sync.md describes it."""
    plain = Aead(bytes.fromhex(key.removeprefix("recalld-key-"))).decrypt(data)
    return zstandard.decompress(plain[32 + 64 + 1 :].partition(b"\n")[2])
