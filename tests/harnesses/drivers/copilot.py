from tests.harnesses.dialects import Call
from tests.harnesses.drivers import Harness


class Copilot(Harness):
    name = program = "copilot"
    folder_name = ".copilot"
    print_mode = ("--allow-all-tools", "--no-auto-update")
    has_side_requests = True

    def settings(self):
        return {}

    def variables(self, key):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.rig.model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": key,
            "COPILOT_MODEL": "scripted",
            # It would unpack itself anew into each home.
            "COPILOT_PKG_CACHE_HOME": str(self.prefix / "unpacked"),
        }

    def start(self, prompt, *steps, flags=(), **where):
        return super().start(prompt, *steps, flags=(*flags, "--prompt"), **where)

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def write(self, path, content):
        return Call("create", {"path": str(path), "file_text": content})

    def tool(self, name, /, **arguments):
        return Call(f"recalld-{name}", arguments)


DRIVER = Copilot
