"""A real repository, and sessions that work in it."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

from tests.support.samples import entry, record, repository, tool_use


class Shop:
    """Its clock starts a month ago. Each step takes a minute, and commits bear its time."""

    def __init__(self, daemon, folder):
        self.daemon, self.root = daemon, repository(folder)
        self.now = datetime.now(UTC).replace(microsecond=0) - timedelta(days=30)
        self._said = []
        self.git("commit", "--amend", "--allow-empty", "--reset-author", "-m", f"Start {folder}")

    def git(self, *arguments):
        self.now += timedelta(minutes=1)
        own = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": self.now.isoformat()}
        names = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in own.items()}
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **names}
        return subprocess.check_output(
            ["git", *map(str, arguments)], cwd=self.root, env=environment, text=True
        )

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def by_hand(self, subject, **files):
        for path, text in files.items():
            self.put(path, text)
        self.git("add", "-A")
        return self.git("commit", "-m", subject)

    def wait(self, **time):
        self.now += timedelta(**time)

    def say(self, *entries):
        for each in entries:
            self.wait(minutes=1)
            self._said.append({**each, "at": self.now.isoformat()})
        return self

    def ask(self, text):
        return self.say(entry(text))

    def answer(self, text):
        return self.say(entry(text, role="assistant"))

    def append(self, path, text):
        file = self.root / path
        old = file.read_text() if file.exists() else ""
        self.put(path, old + text)
        change = {"file_path": str(file), "old_string": old, "new_string": old + text}
        return self.say(*tool_use("Edit", change, "Updated."))

    def run(self, command, output="", failed=False):
        return self.say(*tool_use("Bash", {"command": command}, output, failed))

    def commit(self, subject):
        return self.run(f"git add -A && git commit -m '{subject}'", self.by_hand(subject))

    def end(self, name, **opening):
        said, self._said = self._said, []
        record(self.daemon, self.session(name), *said, **{"cwd": str(self.root), **opening})
        return said

    def session(self, name):
        return f"{self.root}#{name}"

    def names(self, hits):
        return [hit["session"].rpartition("#")[2] for hit in hits]

    def __call__(self, method, **params):
        return self.daemon(method, **{"cwd": str(self.root), **params})
