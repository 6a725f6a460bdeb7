import json
import re
from urllib.request import ProxyHandler, Request, build_opener

from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness
from tests.harnesses.processes import Run
from tests.support.daemon import eventually

MODEL = {"providerID": "mock", "modelID": "scripted"}


class Server(Run):
    """`opencode serve`, which is also what its terminal interface talks to."""

    @property
    def url(self):
        return eventually(lambda: re.search(r"(http://127\.0\.0\.1:\d+)\s", self.output))[1]

    def post(self, path, **body):
        headers = {"Content-Type": "application/json"}
        request = Request(self.url + path, json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)

    def prompt(self, session, text, *steps):
        """The id of the user's message."""
        self.script.steps.extend(steps)
        answer = self.post(f"/session/{session}/message", parts=[{"type": "text", "text": text}])
        return answer["info"]["parentID"]


class OpenCode(Harness):
    name = program = "opencode"
    folder_name = ".config/opencode"
    print_mode = ("run",)
    has_side_requests = True

    def executable(self):
        """Only an install script links it into `.bin`."""
        return min(
            self.prefix.glob("node_modules/opencode-*-*/bin/opencode"), key=lambda p: len(str(p))
        )

    def settings(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.rig.model.url}/v1", "apiKey": "{env:SCRIPT_KEY}"},
            "models": {"scripted": {}},
        }
        config = {
            "$schema": "https://opencode.ai/config.json",
            "provider": {"mock": provider},
            "model": "mock/scripted",
            "permission": "allow",
            "share": "disabled",
            "snapshot": False,
        }
        return {"opencode.json": config}

    def variables(self, key):
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        switches = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        return {"SCRIPT_KEY": key, "npm_config_offline": "true", **switches}

    def server(self, **where):
        return self.launch(Server, ["serve", "--hostname=127.0.0.1"], **where)

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def write(self, path, content):
        return Call("write", {"filePath": str(path), "content": content})

    def tool(self, name, /, **arguments):
        return Call(f"recalld_{name}", arguments)


DRIVER = OpenCode
