"""Codex can run the sessions of all its terminals in one shared server.

That server's children have the environment of whichever terminal happened to start it.
"""

import os

from recalld_harnesses.shared.harness import Harness
from recalld_protocol import overrides, processes

_SHARED = "--managed-daemon"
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
    # It begins a turn without the tools of a server that is not ready within a second.
    mcp_client, mcp_listing_seconds = "codex-mcp-client", 0.3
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
        if not (found := processes.nearest(os.getpid(), self.program)):
            return False
        arguments = processes.arguments(found)
        return not arguments or _SHARED in arguments

    def launch_variables(self, occasion: str, cwd: str | None) -> dict[str, str] | None:
        own, starts = overrides.of_this_process(), occasion in ("start", "resume")
        if not (own or starts):
            # Nothing to report, so most hooks never load the process table.
            return None
        if not (self.hides_launch() or processes.are_hidden()):
            return own
        return self._of_terminals(cwd) if starts else None

    def _of_terminals(self, cwd: str | None) -> dict[str, str]:
        server = self.shared_server(os.getpid())
        found = (self.terminals(server, cwd) or self.terminals(server, None)) if server else []
        if not found or not all(map(processes.environment, found)):
            return overrides.Untold()
        return overrides.common_to([processes.variables(e, overrides.PREFIXES) for e in found])

    def shared_server(self, pid: int) -> processes.Process | None:
        found = processes.nearest(pid, self.program)
        return found if found and _SHARED in processes.arguments(found) else None

    def terminals(self, server: processes.Process, cwd: str | None) -> list[processes.Process]:
        """The interactive programs that may use this server; with `cwd`, from that folder."""
        home = self._home_of(server)
        return [
            each
            for each in processes.named(self.program)
            if _NOT_A_TERMINAL.isdisjoint(arguments := processes.arguments(each))
            and (not home or self._home_of(each) in (home, None))
            and (not cwd or processes.may_be_in(each, cwd) or _chooses_folder(arguments))
        ]

    def _home_of(self, process: processes.Process) -> str | None:
        if not (found := processes.environment(process)):
            return None
        return os.path.realpath(found.get(self.home_variable) or f"{found.get('HOME')}/.codex")


def _chooses_folder(arguments: list[str]) -> bool:
    return any(each.startswith(("-C", "--cd")) for each in arguments)


HARNESS = Codex()
