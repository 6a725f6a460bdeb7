"""Goose discards what a hook prints, so it gets the tools, and its sessions are imported."""

import os

from recalld_harnesses.shared.harness import Harness, xdg_config_folder
from recalld_protocol import processes


class Goose(Harness):
    name = program = "goose"
    title = "Goose"
    # A tool for database migrations has it too.
    program_is_ambiguous = True

    usual_home = "~/.local/share/goose"
    home_variable = "XDG_DATA_HOME"
    home_below_variable = "goose"
    transcript_folder_names = ("sessions/sessions.db",)
    # Only earlier versions set this.
    shell_marks = (("GOOSE_TERMINAL", "1"),)
    shell_may_be_unmarked = True
    has_hooks = is_followed = False

    shell_tools = ("shell",)
    edit_tools = ("edit", "write")
    read_tools = ("read",)
    declined = ("The user has declined to run this tool",)

    def home(self) -> str:
        return _below_root("data") or super().home()

    def settings_folder(self) -> str:
        return _below_root("config") or xdg_config_folder("goose")

    def process(self, pid: int, cwd: str | None) -> processes.Process | None:
        """The desktop app has its agent in a server."""
        return super().process(pid, cwd) or processes.nearest(pid, "goosed")


def _below_root(name: str) -> str | None:
    root = os.environ.get("GOOSE_PATH_ROOT")
    return os.path.abspath(os.path.join(root, name)) if root else None


HARNESS = Goose()
