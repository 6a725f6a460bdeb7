"""A driver runs one real harness, in a scratch home and an otherwise empty environment."""

import json

from tests.harnesses.processes import Run
from tests.support import toolchains


class Harness:
    """A driver gives `name`, `program`, `folder_name` and `print_mode`, its `settings` files and
    its `variables`, and the calls `shell`, `write` and `tool`.
    """

    # Whether it also asks the model for titles and the like, which take no step of a script.
    has_side_requests = False

    def __init__(self, rig):
        self.rig = rig
        self.prefix = toolchains.ROOT / ".cache/harnesses" / self.name
        if not (self.prefix / "pin").exists():
            toolchains.missing(f"{self.name} is not installed: run .ci/harnesses {self.name}")
        self.folder = rig.home / self.folder_name
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.settings().items():
            text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def executable(self):
        return self.prefix / "node_modules/.bin" / self.program

    def start(self, prompt, *steps, flags=(), **where):
        """Print mode, with the model answering `steps`. `where` is `cwd` and `environment`."""
        return self.launch(Run, [*self.print_mode, *flags, prompt], steps, **where)

    def run(self, prompt, *steps, **options):
        return self.start(prompt, *steps, **options).finish()

    def launch(self, kind, arguments, steps=(), cwd=None, environment=None):
        model = self.rig.model
        script = model.script(*steps)
        script.skips_side_requests = self.has_side_requests
        variables = {
            **self.rig.daemon.environment,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "https_proxy"), model.url),
            "NO_PROXY": "127.0.0.1",
            **self.rig.patience,
            **self.variables(script.key),
            **(environment or {}),
        }
        command = [self.executable(), *arguments]
        run = kind(command, script, cwd or self.rig.project, variables)
        self.rig.callback(run.close)
        return run
