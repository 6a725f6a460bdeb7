"""One user's machine: a store, a git repository, real harnesses and their scripted model."""

import tempfile
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from tests.harnesses.model import Model
from tests.support import toolchains


class Rig(ExitStack):
    """It begins with pi, Claude Code and Codex, which start quickly. `add` installs another."""

    def __init__(self, daemon):
        super().__init__()
        self.daemon = daemon
        self._put_on_path(Path(toolchains.node("Running the harnesses")).parent)
        self.home = daemon.user_home
        # A busy machine must not look like a missing daemon.
        self.patience = {"RECALLD_HOOK_DEADLINE_MS": "9000", "RECALLD_PI_TIMEOUT_MS": "30000"}
        self.model = self.enter_context(Model())
        self.new_project()
        self.harnesses = {}
        self.pi, self.claude, self.codex = map(self.add, ("pi", "claude-code", "codex"))

    def add(self, name):
        """Install the harness that `drivers/NAME.py` drives. It is not wired yet."""
        driver = import_module(f"tests.harnesses.drivers.{name.replace('-', '_')}").DRIVER
        self.harnesses[name] = harness = driver(self)
        self._put_on_path(harness.executable().parent)
        return harness

    def _put_on_path(self, folder):
        self.daemon.environment["PATH"] = f"{folder}:{self.daemon.environment['PATH']}"

    def new_project(self):
        self.project = Path(tempfile.mkdtemp(dir=self.daemon.root), "shop")
        self.project.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("commit", "--allow-empty", f"--message=Begin {self.project}")
        # Claude Code shows the model `git status`, which would give file names away.
        (self.project / ".git/info/exclude").write_text("*\n")

    def set_up(self, *names):
        """What a user does once: `recall setup`, and trusting the hooks in Codex."""
        self.daemon.recall("setup", "--yes", *names)
        if not names or "codex" in names:
            self.codex.trust_hooks()
        return self

    def ask(self, method, /, **params):
        """Ask the daemon about this project."""
        return self.daemon(method, cwd=str(self.project), **params)

    def said(self, words, **params):
        return self.ask("session.search", query=words, mode="phrase", **params)["hits"]

    def after(self, harness):
        """The next harness, going round."""
        ring = list(self.harnesses.values())
        return ring[(ring.index(harness) + 1) % len(ring)]

    def failing_test(self, name):
        """Give the project a test that fails, and return the command that runs it."""
        (self.project / "Makefile").write_text(f"test:\n\t@echo FAILED {name}; exit 1\n")
        return "make test"

    def git(self, *arguments):
        identity = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
        return self.daemon.run("git", *identity, *arguments, cwd=self.project).stdout

    def worktree(self, branch):
        self.git("worktree", "add", "-b", branch, self.project.parent / branch)
        return self.project.parent / branch
