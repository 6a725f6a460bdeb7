"""Codex can run the sessions of all its terminals in one shared server.

That server's children have the environment of whichever terminal happened to start it.
"""

import os

from recalld_harnesses.shared.harness import Harness
from recalld_protocol import overrides, processes

_NOT_A_TERMINAL = frozenset({"app-server", "exec", "e", "review", "mcp-server", "--no-daemon"})


class Codex(Harness):
    name = program = "codex"
    title = "Codex"
    tested_version = "0.177.3"

    usual_home = "~/.codex"
    home_variable = "CODEX_HOME"
    transcript_folder_names = ("archived_sessions", "sessions")
    session_variable = "CODEX_THREAD_ID"
    mcp_session_field = "threadId"
    has_notes = True

    shell_tools = ("shell", "shell_command", "exec_command", "bash")
    patch_tools = ("apply_patch",)
    read_tools = ("view_image",)
    still_running = ("Process running with session ID",)
    declined = (
        r".{,200}rejected by user(?! approval)",
        r"\w+ failed for `(?s:.*)Rejected\(\W*rejected by user",
        r"declined(?:\n|\Z)",
    )
    cancelled = (r"\w+ failed(?::| for `)", "failed to parse function arguments", "aborted by user")
    polling_arguments = ("session_id",)

    def process(self, pid: int, cwd: str | None) -> processes.Process | None:
        """The shared server stands for the only terminal that it serves in `cwd`."""
        server = self.shared_server(pid)
        served = self.terminals(server, cwd) if server and cwd else []
        return served[0] if len(served) == 1 else server or super().process(pid, cwd)

    def serves_many(self, process: processes.Process) -> bool:
        return "app-server" in processes.arguments(process)

    def hides_launch(self) -> bool:
        return self.shared_server(os.getpid()) is not None

    def launch_variables(self, occasion: str, cwd: str | None) -> dict[str, str] | None:
        if not (server := self.shared_server(os.getpid())):
            return super().launch_variables(occasion, cwd)
        if occasion not in ("start", "resume"):
            return None
        found = self.terminals(server, cwd) or self.terminals(server, None)
        launches = [processes.variables(each, overrides.PREFIXES) for each in found]
        return overrides.common_to(launches) if launches else None

    def shared_server(self, pid: int) -> processes.Process | None:
        found = processes.nearest(pid, self.program)
        return found if found and "--managed-daemon" in processes.arguments(found) else None

    def terminals(self, server: processes.Process, cwd: str | None) -> list[processes.Process]:
        """The interactive programs that use this server; with `cwd`, those started there."""
        home = self._home_of(server)
        return [
            each
            for each in processes.named(self.program)
            if _NOT_A_TERMINAL.isdisjoint(processes.arguments(each))
            and self._home_of(each) == home
            and (not cwd or processes.is_in(each, cwd))
        ]

    def _home_of(self, process: processes.Process) -> str:
        homes = processes.variables(process, ("HOME", self.home_variable))
        return os.path.realpath(homes.get(self.home_variable) or f"{homes.get('HOME')}/.codex")


HARNESS = Codex()
