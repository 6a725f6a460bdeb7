from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness
from tests.harnesses.processes import PiRpc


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


DRIVER = Pi
