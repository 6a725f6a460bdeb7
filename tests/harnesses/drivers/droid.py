from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness
from tests.harnesses.processes import Dialogue

_MODEL = "custom:scripted-0"


class Attended(Dialogue):
    """The protocol through which Droid's terminal and editors run a session."""

    def call(self, method, /, **params):
        envelope = {"jsonrpc": "2.0", "factoryApiVersion": "1.0.0", "type": "request", "id": method}
        self.send(envelope | {"method": f"droid.{method}", "params": params})
        reply = self.until(type="response", id=method)
        assert "error" not in reply, reply
        return reply["result"]


class Droid(Harness):
    name = program = "droid"
    folder_name = ".factory"
    print_mode = ("exec", "--auto", "high", "--model", _MODEL)
    has_side_requests = True

    def settings(self):
        model = {
            "model": "scripted",
            "displayName": "scripted",
            "baseUrl": f"{self.rig.model.url}/v1",
            "apiKey": "${SCRIPT_KEY}",
            "provider": "generic-chat-completion-api",
        }
        return {"settings.json": {"cloudSessionSync": False, "customModels": [model]}}

    def variables(self, key):
        return {
            "SCRIPT_KEY": key,
            "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false",
            "OTEL_SDK_DISABLED": "true",
        }

    def attend(self, prompt, *steps):
        formats = ("--input-format", "stream-jsonrpc", "--output-format", "stream-jsonrpc")
        run = self.launch(Attended, ["exec", *formats], steps)
        how = {"modelId": _MODEL, "autonomyLevel": "high", "interactionMode": "auto"}
        run.call("initialize_session", machineId="local", cwd=str(self.rig.project), **how)
        run.call("add_user_message", text=prompt)
        return run

    def shell(self, command):
        risk = {"riskLevel": "low", "riskLevelReason": "It is a test."}
        return Call("Execute", {"command": command, "summary": "Run it", **risk})

    def read(self, path):
        return Call("Read", {"file_path": str(path)})

    def write(self, path, content):
        return Call("Create", {"file_path": str(path), "content": content})

    def tool(self, name, /, **arguments):
        return Call(f"recalld___{name}", arguments)


DRIVER = Droid
