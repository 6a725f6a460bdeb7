import json

from tests.harnesses.dialects import Call
from tests.harnesses.drivers.gemini import QUIET, Gemini


class Qwen(Gemini):
    name = program = "qwen"
    folder_name = ".qwen"
    print_mode = ("--yolo",)
    resume = ("--continue",)
    tokens_to_compact = 172_000

    def settings(self):
        own = {
            "$version": 4,
            "security": {"auth": {"selectedType": "openai"}},
            "memory": {"enableManagedAutoMemory": False},
            # Without a terminal it stops reading when a command exits, and may lose the output.
            "tools": {"shell": {"enableInteractiveShell": True}},
        }
        return {"settings.json": f"// My own settings.\n{json.dumps(QUIET | own, indent=2)}\n"}

    def variables(self, key):
        url = f"{self.rig.model.url}/v1"
        return {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": url, "OPENAI_MODEL": "scripted"}

    def tool(self, name, /, **arguments):
        return Call(f"mcp__recalld__{name}", arguments)

    def delegate(self, task):
        how = {"subagent_type": "general-purpose", "run_in_background": False}
        return Call("agent", {"description": "Help", "prompt": task, **how})


DRIVER = Qwen
