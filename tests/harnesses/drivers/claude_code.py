from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness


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


DRIVER = Claude
