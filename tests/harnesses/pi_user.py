"""A user of pi with the extension installed, in a project of their own."""

import json
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from recalld_harnesses.pi.wiring import pi_package
from tests.harnesses.model import text_of

# A busy machine must not look like a missing daemon.
PATIENT = {"RECALLD_PI_TIMEOUT_MS": "30000"}


def install(rig):
    path = rig.pi.folder / "settings.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "packages": [str(pi_package())]}))


class PiUser(ExitStack):
    def __init__(self, rig, project):
        super().__init__()
        self.rig, self.daemon, self.project = rig, rig.daemon, project

    def open(self, *flags, **variables):
        run = self.rig.pi.rpc(*flags, cwd=self.project, environment={**PATIENT, **variables})
        self.callback(run.kill)
        return PiSession(run)

    def print(self, prompt, *steps, flags=(), **variables):
        where = {"cwd": self.project, "environment": {**PATIENT, **variables}}
        return self.rig.pi.run(prompt, *steps, flags=flags, **where)

    def remember(self, content, **fields):
        where = {"scope": "project", "cwd": str(self.project)}
        return self.daemon("memory.add", content=content, **where, **fields)["id"]

    def sessions(self):
        found = self.daemon("session.list", cwd=str(self.project))["sessions"]
        return {session["id"]: session for session in found}

    def stored(self, words):
        self.daemon("capture.status")
        return self.daemon("session.search", query=words, cwd=str(self.project))["hits"]


class PiSession:
    def __init__(self, run):
        self.run, self.prompt, self.command = run, run.prompt, run.command
        self.command("get_state")

    @property
    def id(self):
        return self.command("get_state")["sessionId"]

    @property
    def file(self):
        return Path(self.command("get_state")["sessionFile"])

    def slash(self, line, *answers):
        """What the user is told in reply. `answers` are for its dialogs."""
        self.run.confirmations[:] = answers
        before = len(self.shown("notify"))
        self.command("prompt", message=line)
        assert not self.run.confirmations, "the user was not asked"
        return "\n".join(self.shown("notify")[before:])

    def shown(self, method):
        field = "statusText" if method == "setStatus" else "message"
        return [event.get(field) for event in self.run.events if event.get("method") == method]

    def compact(self):
        self.prompt("Fill the context. " * 30, "Filled. " * 60)
        self.run.script.steps.extend(["A summary."] * 2)
        self.command("compact")
        self.run.script.steps.clear()

    def quit(self):
        """Returns everything that the user was told."""
        self.run.finish()
        self.run.events += map(json.loads, self.run.process.stdout)
        assert not [event for event in self.run.events if event["type"] == "extension_error"]
        return "\n".join([*self.shown("notify"), self.run.output])


def system(request):
    return text_of(request.messages[0])


def roles_with(words, request):
    return [message["role"] for message in request.messages if words in text_of(message)]


def tool_names(request):
    return [tool["function"]["name"] for tool in request.tools]


def assert_cache_kept(requests):
    assert len(requests) > 1
    for earlier, later in pairwise(requests):
        assert later.tools == earlier.tools
        assert later.messages[: len(earlier.messages)] == earlier.messages
