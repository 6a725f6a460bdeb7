"""A harness that can run the sessions of all its terminals in one shared server.

That server's children have the environment of whichever terminal happened to start it.
"""

import os

from recalld_harnesses.shared.harness import Harness
from recalld_protocol import overrides, processes


class Served(Harness):
    # Arguments: the shared server's own, those of any process that is none of its terminals, and
    # how those begin that choose another folder.
    server_argument: str
    not_a_terminal: tuple[str, ...]
    folder_options: tuple[str, ...]
    # Other names that its processes may have.
    other_programs: tuple[str, ...] = ()

    def process(self, pid: int, cwd: str | None) -> processes.Process | None:
        """The shared server stands for the only terminal that it serves in `cwd`."""
        server = self.shared_server(pid)
        served = self.terminals(server, cwd) if server and cwd else []
        return served[0] if len(served) == 1 else server or self._nearest(pid)

    def serves_many(self, process: processes.Process) -> bool:
        return self.server_argument in processes.arguments(process)

    def hides_launch(self) -> bool:
        if not (found := self._nearest(os.getpid())):
            return False
        arguments = processes.arguments(found)
        return not arguments or self.server_argument in arguments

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
        found = self._nearest(pid)
        return found if found and self.server_argument in processes.arguments(found) else None

    def terminals(self, server: processes.Process, cwd: str | None) -> list[processes.Process]:
        """The interactive programs that may use this server; with `cwd`, from that folder."""
        home = self._home_of(server)
        return [
            each
            for name in (self.program, *self.other_programs)
            for each in processes.named(name)
            if set(self.not_a_terminal).isdisjoint(arguments := processes.arguments(each))
            and (not home or self._home_of(each) in (home, None))
            and (not cwd or processes.may_be_in(each, cwd) or self._chooses_folder(arguments))
        ]

    def _home_of(self, process: processes.Process) -> str | None:
        if not (found := processes.environment(process)):
            return None
        usual = self.usual_home.replace("~", found.get("HOME", ""), 1)
        return os.path.realpath(found.get(self.home_variable) or usual)

    def _nearest(self, pid: int) -> processes.Process | None:
        found = (processes.nearest(pid, name) for name in (*self.other_programs, self.program))
        return next(filter(None, found), None)

    def _chooses_folder(self, arguments: list[str]) -> bool:
        return any(each.startswith(self.folder_options) for each in arguments)
