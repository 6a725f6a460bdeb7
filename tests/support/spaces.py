"""Real daemons in one space."""

from contextlib import ExitStack, contextmanager

import zstandard
from nacl.secret import Aead

from tests.support.daemon import Daemon
from tests.support.samples import git, repository


class Machine(Daemon):
    """It reaches the folder through a link of its own, which can be cut."""

    def __init__(self, name, folder, **environment):
        super().__init__(RECALLD_SYNC_MACHINE=name, **environment)
        self.folder, self.link = folder, self.root / "place"
        self.link.symlink_to(folder)

    @contextmanager
    def offline(self):
        self.link.unlink()
        # An exchange that was under way has ended after this one.
        assert self.problems() == ["place"]
        yield
        self.link.symlink_to(self.folder)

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
    def __init__(self, folder, machines):
        self.folder, self.key, self._machines = folder, None, machines
        folder.mkdir()

    def machine(self, name, **environment):
        return self._machines.enter_context(Machine(name, self.folder, **environment))

    def join(self, name, **environment):
        machine = self.machine(name, **environment).start()
        if self.key:
            machine("sync.join", place=str(machine.link), key=self.key)
        else:
            self.key = machine("sync.create", place=str(machine.link))["key"]
        exchange(machine)
        return machine

    def objects(self, kind="[bp]"):
        return set(self.folder.glob(f"{'?' * 32}/{kind}*"))

    def holds(self, text):
        return any(text.encode() in opened(self.key, each.read_bytes()) for each in self.objects())


@contextmanager
def new_space(folder):
    with ExitStack() as machines:
        yield Space(folder, machines)


def exchange(*machines):
    for machine in machines:
        assert machine("sync.now")["problems"] == [], machine.stderr


def opened(key, data):
    """An object's JSON, read as docs/sync.md describes it."""
    plain = Aead(bytes.fromhex(key.removeprefix("recalld-key-"))).decrypt(data)
    return zstandard.decompress(plain[32 + 64 + 1 :].partition(b"\n")[2])
