"""Zed's own agent. It has no hooks, so it gets the tools, and its threads are imported."""

import os
import sys

from recalld_harnesses.shared.harness import Harness, xdg_config_folder


class Zed(Harness):
    name = program = "zed"
    title = "Zed"
    # The event daemon of ZFS has it too.
    program_is_ambiguous = True

    usual_home = "~/.local/share/zed"
    home_variable = "XDG_DATA_HOME"
    home_below_variable = "zed"
    transcript_folder_names = ("threads/threads.db",)
    # Your own terminals in Zed have the first too, but only the agent's have no pager.
    shell_marks = (("ZED_TERM", "true"), ("PAGER", ""))
    has_hooks = is_followed = False

    shell_tools = ("terminal",)
    edit_tools = ("edit_file", "write_file", "streaming_edit_file")
    read_tools = ("read_file",)
    declined = ("Permission to run tool denied by user",)
    cancelled = ("Tool canceled by user",)

    def home(self) -> str:
        on_mac = sys.platform == "darwin"
        return os.path.expanduser("~/Library/Application Support/Zed") if on_mac else super().home()

    def settings_folder(self) -> str:
        on_mac = sys.platform == "darwin"
        return os.path.expanduser("~/.config/zed") if on_mac else xdg_config_folder("zed")


HARNESS = Zed()
