import json

from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness


class Cline(Harness):
    name = program = "cline"
    folder_name = ".cline"
    print_mode = ()
    has_side_requests = True

    def executable(self):
        (binary,) = self.prefix.glob("node_modules/@cline/cli-*/bin/cline")
        return binary

    def settings(self):
        quiet = {"telemetryOptOut": True, "autoUpdateEnabled": False}
        return {"data/settings/global-settings.json": quiet}

    def variables(self, key):
        """The key has no variable, and goes into the provider's settings."""
        name, url = "openai-compatible", f"{self.rig.model.url}/v1"
        settings = {"provider": name, "apiKey": key, "model": "scripted", "baseUrl": url}
        entry = {"settings": settings, "updatedAt": "2026-01-05T09:00:00Z", "tokenSource": "manual"}
        providers = {"version": 1, "lastUsedProvider": name, "providers": {name: entry}}
        (self.folder / "data/settings/providers.json").write_text(json.dumps(providers))
        return {
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_TELEMETRY_DISABLED": "1",
            "CLINE_PLUGIN_IMPORT_TIMEOUT_MS": "60000",
        }

    def shell(self, *commands):
        return Call("run_commands", {"commands": commands})

    def write(self, path, content):
        return Call("editor", {"path": str(path), "new_text": content})

    def tool(self, name, /, **arguments):
        return Call(f"recalld__{name}", arguments)

    def answer(self, text):
        """Unattended, it asks the model again until this is called."""
        return Call("submit_and_exit", {"summary": text, "verified": True})


DRIVER = Cline
