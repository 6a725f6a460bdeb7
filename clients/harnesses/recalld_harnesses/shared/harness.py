"""What recalld knows of one coding agent. Hooks import this, so the other parts load on use."""

import os

from recalld_protocol import overrides, processes

# `typing` takes longer to import than the daemon does to answer.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from recalld_harnesses.shared.hooks import Hooks
    from recalld_harnesses.shared.notes import Notes
    from recalld_harnesses.shared.transcript import Transcripts
    from recalld_harnesses.shared.wiring.harness import Wiring


class Harness:
    name: str
    title: str
    program: str
    # If other programs have that name, only its folders tell that it is installed.
    program_is_ambiguous = False
    # The release that its folder was checked against, if the real program was run.
    tested_version: str | None = None

    usual_home: str
    home_variable = ""
    # Where its home lies in the folder that this variable names, if it is not that folder.
    home_below_variable = ""
    # Within its home. One may be a file, so that the credentials beside it are never opened.
    transcript_folder_names: tuple[str, ...]

    # Where it names the session: in its shell's environment, and in the `_meta` of an MCP call.
    session_variable: str | None = None
    mcp_session_field: str | None = None
    # Whether that field is among a call's arguments instead, where its hook has put it.
    mcp_session_is_argument = False
    # The variables and values that together mark its shell. If it may set none, that shell is
    # known by having the program among its ancestors.
    shell_marks: tuple[tuple[str, str], ...] = ()
    shell_may_be_unmarked = False
    # If it starts MCP servers outside the project, the variable that lists the project's folders.
    mcp_folder_variable = ""
    # Its name as an MCP host, and how long the list of tools may wait for a daemon that starts.
    mcp_client: str | None = None
    mcp_listing_seconds = 3.0
    # Whether it runs `recall hook`. An extension reports to the daemon by itself.
    has_hooks = True
    # Without hooks or an extension, its sessions are only imported.
    is_followed = True
    # If no hook follows a compaction, the next prompt or tool call brings the rules again.
    reports_compacted = True
    # Whether what a new session is told waits for its first prompt.
    is_briefed_at_prompt = False
    # Whether its folder has a `notes.py`.
    has_notes = False
    # Whether recalld's extension runs in it, with the settings under `[pi]`. That one can plan the
    # context, and gives the model the tools by itself, not through MCP.
    runs_extension = False

    # In lower case.
    shell_tools: tuple[str, ...] = ()
    edit_tools: tuple[str, ...] = ()
    patch_tools: tuple[str, ...] = ()
    read_tools: tuple[str, ...] = ()
    # Where those name their file or hold their patch, besides the usual arguments.
    path_arguments: tuple[str, ...] = ()
    patch_arguments: tuple[str, ...] = ()
    # How the result of a command begins if another result follows when it ends.
    still_running: tuple[str, ...] = ()
    # Patterns for how the error of a call begins that was refused, or ended without an outcome.
    declined: tuple[str, ...] = ()
    cancelled: tuple[str, ...] = ()
    # In which a later call names such a command, by the last word of that result's first line.
    polling_arguments: tuple[str, ...] = ()

    @property
    def hooks(self) -> "Hooks":
        hooks: Hooks = self._part("hooks").HOOKS
        return hooks

    @property
    def transcripts(self) -> "Transcripts":
        transcripts: Transcripts = self._part("transcript").TRANSCRIPTS
        return transcripts

    @property
    def wiring(self) -> "type[Wiring]":
        wiring: type[Wiring] = self._part("wiring").WIRING
        return wiring

    @property
    def notes(self) -> "Notes":
        """Without a module for them, it keeps none and loads AGENTS.md."""
        from recalld_harnesses.shared.notes import Notes

        kind: type[Notes] = self._part("notes").NOTES if self.has_notes else Notes
        return kind(self)

    def home(self) -> str:
        moved = os.environ.get(self.home_variable)
        chosen = os.path.join(moved, self.home_below_variable) if moved else self.usual_home
        return os.path.abspath(os.path.expanduser(chosen))

    def settings_folder(self) -> str:
        return self.home()

    def transcript_folders(self) -> list[str]:
        return [os.path.join(self.home(), name) for name in self.transcript_folder_names]

    def process(self, pid: int, cwd: str | None) -> processes.Process | None:
        """The process that started `pid`, and whose end is the end of its session."""
        return processes.nearest(pid, self.program)

    def is_own_shell(self) -> bool:
        """Whether this process runs in its shell, even if that is a terminal.

        A session's variable alone does not tell: a terminal that the agent opened for the user
        keeps it.
        """
        marks = self.shell_marks
        if marks and all(os.environ.get(name) == value for name, value in marks):
            return True
        has_run = self.shell_may_be_unmarked and os.path.isdir(self.home())
        is_likely = has_run or os.environ.get(self.session_variable or "")
        return bool(is_likely and self.process(os.getpid(), None))

    def serves_many(self, process: processes.Process) -> bool:
        """Whether this is a server of the harness that outlives its sessions."""
        return False

    def hides_launch(self) -> bool:
        """Whether it started this process with other variables than the user launched it with."""
        return False

    def launch_variables(self, occasion: str, cwd: str | None) -> dict[str, str] | None:
        """recalld's variables of the launch that a hook runs in. None keeps those known so far."""
        return overrides.of_this_process()

    def _folders_below(self, top: str, name: str) -> list[str]:
        """Those at `top/*/name`. What lies beside them is no transcript."""
        listed = sorted(os.listdir(top)) if os.access(top, os.R_OK) and os.path.isdir(top) else []
        return list(filter(os.path.isdir, (os.path.join(top, each, name) for each in listed)))

    def _part(self, module: str) -> "Any":
        return __import__(f"{type(self).__module__}.{module}", fromlist=["__name__"])


def xdg_config_folder(name: str) -> str:
    parent = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.abspath(os.path.join(parent, name))
