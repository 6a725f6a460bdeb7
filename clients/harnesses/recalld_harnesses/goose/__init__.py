"""Goose discards what a hook prints, so it gets the tools, and its sessions are imported."""

import os

from recalld_harnesses.shared.harness import Harness, xdg_config_folder


class Goose(Harness):
    name = program = "goose"
    title = "Goose"
    # A tool for database migrations has it too.
    program_is_ambiguous = True

    usual_home = "~/.local/share/goose"
    home_variable = "XDG_DATA_HOME"
    home_below_variable = "goose"
    transcript_folder_names = ("sessions/sessions.db",)
    has_hooks = is_followed = False

    shell_tools = ("shell",)
    edit_tools = ("edit", "write")
    read_tools = ("read",)
    declined = ("The user has declined to run this tool",)

    def home(self) -> str:
        return _below_root("data") or super().home()

    def settings_folder(self) -> str:
        return _below_root("config") or xdg_config_folder("goose")


def _below_root(name: str) -> str | None:
    root = os.environ.get("GOOSE_PATH_ROOT")
    return os.path.abspath(os.path.join(root, name)) if root else None


HARNESS = Goose()
