"""The real pi, Claude Code and Codex, in a scratch home and an otherwise empty environment."""

import json
import os
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.harnesses.dialects import Call
from tests.harnesses.model import Model
from tests.harnesses.processes import CodexServer, PiRpc, Run, Terminal
from tests.support import toolchains

PROGRAMS = toolchains.ROOT / ".cache/harnesses/node_modules/.bin"


class Rig(ExitStack):
    """One user's machine: a store, a git repository, the three harnesses and their model."""

    def __init__(self, daemon):
        super().__init__()
        node = Path(toolchains.node("Running the harnesses")).parent
        if not (PROGRAMS.parents[1] / "pins").exists():
            toolchains.missing("pi, Claude Code and Codex are not installed: run .ci/harnesses")
        self.daemon = daemon
        daemon.environment["PATH"] = f"{PROGRAMS}:{node}:{daemon.environment['PATH']}"
        self.home = daemon.user_home
        # A busy machine must not look like a missing daemon.
        self.patience = {"RECALLD_HOOK_DEADLINE_MS": "9000", "RECALLD_PI_TIMEOUT_MS": "30000"}
        self.model = self.enter_context(Model())
        self.new_project()
        self.pi, self.claude, self.codex = Pi(self), Claude(self), Codex(self)
        self.harnesses = {each.name: each for each in (self.pi, self.claude, self.codex)}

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


class Harness:
    def __init__(self, rig):
        self.rig = rig
        self.folder = rig.home / self.folder_name
        self.folder.mkdir(parents=True)
        for name, content in self.settings().items():
            text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
            (self.folder / name).write_text(text)

    def start(self, prompt, *steps, flags=(), **where):
        """Print mode, with the model answering `steps`. `where` is `cwd` and `environment`."""
        return self.launch(Run, [*self.print_mode, *flags, prompt], steps, **where)

    def run(self, prompt, *steps, **options):
        return self.start(prompt, *steps, **options).finish()

    def launch(self, kind, arguments, steps=(), cwd=None, environment=None):
        model = self.rig.model
        script = model.script(*steps)
        variables = {
            **self.rig.daemon.environment,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "https_proxy"), model.url),
            "NO_PROXY": "127.0.0.1",
            **self.rig.patience,
            **self.variables(script.key),
            **(environment or {}),
        }
        command = [PROGRAMS / self.program, *arguments]
        run = kind(command, script, cwd or self.rig.project, variables)
        self.rig.callback(run.close)
        return run


class Pi(Harness):
    name = program = "pi"
    folder_name = ".pi/agent"
    print_mode = ("--print",)

    def settings(self):
        provider = {
            "baseUrl": f"{self.rig.model.url}/v1",
            "api": "openai-completions",
            "apiKey": "$SCRIPT_KEY",
            "models": [
                {"id": "scripted", "input": ["text", "image"]},
                {"id": "small", "contextWindow": 24_000, "maxTokens": 2000},
            ],
        }
        return {
            "models.json": {"providers": {"mock": provider, "at-home": provider}},
            "settings.json": {
                "defaultProvider": "mock",
                "defaultModel": "scripted",
                # Otherwise a short session refuses to compact.
                "compaction": {"keepRecentTokens": 50},
            },
        }

    def variables(self, key):
        return {"PI_OFFLINE": "1", "SCRIPT_KEY": key}

    def rpc(self, *flags, **where):
        return self.launch(PiRpc, ["--mode", "rpc", *flags], **where)

    def shell(self, command):
        return Call("bash", {"command": command})

    def write(self, path, content):
        return Call("write", {"path": str(path), "content": content})

    def tool(self, name, /, **arguments):
        return Call(name, arguments)


class Claude(Harness):
    name, program = "claude-code", "claude"
    folder_name = ".claude"
    print_mode = ("--print",)

    def settings(self):
        return {"settings.json": {"permissions": {"allow": ["Bash", "Edit", "Write"]}}}

    def variables(self, key):
        quiet = (
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_AUTOUPDATER",
            "DISABLE_TELEMETRY",
            "DISABLE_ERROR_REPORTING",
        )
        return {
            "ANTHROPIC_BASE_URL": self.rig.model.url,
            "ANTHROPIC_API_KEY": key,
            # On a busy machine it would begin without the tools.
            "MCP_CONNECT_TIMEOUT_MS": "60000",
            "CLAUDE_CODE_TMPDIR": str(self.rig.daemon.root),
            **dict.fromkeys(quiet, "1"),
        }

    def shell(self, command):
        return Call("Bash", {"command": command})

    def write(self, path, content):
        return Call("Write", {"file_path": str(path), "content": content})

    def tool(self, name, /, **arguments):
        return Call(f"mcp__recalld__{name}", arguments)


class Codex(Harness):
    name = program = "codex"
    folder_name = ".codex"
    print_mode = ("exec",)

    def settings(self):
        # The one model whose tools are called directly, and not from JavaScript.
        config = f"""\
model = "gpt-5.5"
model_provider = "mock"
sandbox_mode = "danger-full-access"  # Containers rarely allow its sandbox.
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.daemon_updates = false
mcp_optional_startup_grace_ms = 30000

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"

[model_providers.mock]
name = "mock"
base_url = "{self.rig.model.url}/v1"
env_key = "SCRIPT_KEY"
wire_api = "responses"
"""
        return {"config.toml": config}

    def variables(self, key):
        return {"SCRIPT_KEY": key}

    def server(self, **where):
        return self.launch(CodexServer, ["app-server"], **where)

    def terminal(self, prompt, **where):
        """Interactive Codex. The first starts a server, which runs all sessions on its script."""
        with open(self.folder / "config.toml", "a+") as config:
            config.seek(0)
            if (trusted := f'[projects."{self.rig.project}"]') not in config.read():
                config.write(f'\n{trusted}\ntrust_level = "trusted"\n')
        self.rig.callback(self._stop_server)
        return self.launch(Terminal, [prompt], **where)

    def _stop_server(self):
        """Its updater, a program in the scratch home, outlives `stop`."""
        self.rig.daemon.run("codex", "app-server", "daemon", "stop")
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "exe").readlink().is_relative_to(self.folder):
                    os.kill(int(process.name), signal.SIGKILL)

    def hooks(self, **where):
        server = self.server(**where)
        (listed,) = server.call("hooks/list", cwds=[str(self.rig.project)])["data"]
        server.finish()
        assert not listed["warnings"] + listed["errors"]
        return listed["hooks"]

    def trust_hooks(self, **where):
        """The request that Codex's /hooks screen makes."""
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self.hooks(**where)}
        edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
        server = self.server(**where)
        server.call("config/batchWrite", edits=[edit])
        server.finish()

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "login": False})

    def write(self, path, content):
        added = "".join(f"+{line}\n" for line in content.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch")

    def tool(self, name, /, **arguments):
        return Call(name, arguments, namespace="mcp__recalld")
