import os
import signal
from contextlib import suppress
from pathlib import Path

from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness
from tests.harnesses.processes import CodexServer, Terminal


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


DRIVER = Codex
