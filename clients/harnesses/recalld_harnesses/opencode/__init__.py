"""OpenCode has no hooks of its own. `plugin.js` runs inside it, and runs `recall hook`."""

import os
from contextlib import suppress

from recalld_harnesses.shared.harness import Harness, xdg_config_folder
from recalld_protocol import overrides, processes


class OpenCode(Harness):
    name = program = "opencode"
    title = "OpenCode"
    tested_version = "1.19.5"

    usual_home = "~/.local/share/opencode"
    home_variable = "XDG_DATA_HOME"
    home_below_variable = "opencode"
    transcript_folder_names = ("opencode.db",)
    # The plugin sets it.
    session_variable = "OPENCODE_SESSION_ID"
    has_notes = True

    shell_tools = ("bash", "shell")
    edit_tools = ("edit", "write", "multiedit")
    patch_tools = ("apply_patch", "patch")
    read_tools = ("read",)
    path_arguments = ("filePath",)
    patch_arguments = ("patchText",)
    declined = ("The user rejected permission", "The user has specified a rule which prevents")
    cancelled = ("Tool execution aborted", r"(?s:.*)<shell_metadata>\nUser aborted the command")

    def settings_folder(self) -> str:
        return xdg_config_folder("opencode")

    def transcript_folders(self) -> list[str]:
        """Its databases. A build of another channel than the releases has its own."""
        home, names = self.home(), list(self.transcript_folder_names)
        with suppress(OSError):
            others = (name for name in os.listdir(home) if name.startswith("opencode-"))
            names += sorted(name for name in others if name.endswith(".db"))
        chosen = os.environ.get("OPENCODE_DB")
        return [os.path.join(home, name) for name in ([chosen] if chosen else names)]

    def serves_many(self, process: processes.Process) -> bool:
        program, command, *_ = (*processes.arguments(process), "", "")
        return os.path.basename(program).startswith(self.program) and command in ("serve", "web")

    def launch_variables(self, occasion: str, cwd: str | None) -> dict[str, str] | None:
        """A server runs the plugin for clients that have attached, which may forbid retention."""
        own = overrides.of_this_process()
        if overrides.forbids_retention(own):
            return own
        if occasion not in ("start", "resume", "prompt"):
            return None
        host = self.process(os.getpid(), cwd)
        clients = self._clients(cwd) if host and self.serves_many(host) else []
        if not all(map(processes.environment, clients)):
            return overrides.Untold(own)
        launches = [own | processes.variables(each, overrides.PREFIXES) for each in clients]
        return overrides.common_to(launches or [own])

    def _clients(self, cwd: str | None) -> list[processes.Process]:
        """Those that may work in this folder. npm's copy of the program ends in `.exe`."""
        found = []
        for each in (*processes.named(self.program), *processes.named(f"{self.program}.exe")):
            words = {word.partition("=")[0] for word in processes.arguments(each)}
            here = not cwd or "--dir" in words or processes.may_be_in(each, cwd)
            found += [each] if here and words & {"attach", "--attach"} else []
        return found


HARNESS = OpenCode()
