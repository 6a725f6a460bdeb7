import json

from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness

QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


class Gemini(Harness):
    name = program = "gemini"
    folder_name = ".gemini"
    print_mode = ("--model", "gemini-2.5-pro", "--yolo")
    resume = ("--resume", "latest")
    tokens_to_compact = 600_000
    has_side_requests = True

    def settings(self):
        own = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            # The rig's project ignores all of its files.
            "context": {"fileFiltering": {"respectGitIgnore": False}},
        }
        return {
            "settings.json": f"// My own settings.\n{json.dumps(QUIET | own, indent=2)}\n",
            "trustedFolders.json": {str(self.rig.daemon.root): "TRUST_FOLDER"},
        }

    def variables(self, key):
        return {"GEMINI_API_KEY": key, "GOOGLE_GEMINI_BASE_URL": self.rig.model.url}

    def start(self, prompt, *steps, flags=(), **where):
        return super().start(prompt, *steps, flags=(*flags, "--prompt"), **where)

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, path):
        return Call("read_file", {"file_path": str(path)})

    def write(self, path, content):
        return Call("write_file", {"file_path": str(path), "content": content})

    def tool(self, name, /, **arguments):
        return Call(f"mcp_recalld_{name}", arguments)

    def delegate(self, task):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": task})


DRIVER = Gemini
