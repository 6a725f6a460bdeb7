"""Cursor's editor keeps its chats in a database, and its command line writes transcripts."""

import os
import re

from recalld_harnesses.shared.editors import SETTINGS, Editor
from recalld_protocol import processes

DECLINED = "The user rejected this call."
CANCELLED = "The call was cancelled."


class Cursor(Editor):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"

    home_below_variable = "Cursor/User"
    usual_home = f"{SETTINGS}/{home_below_variable}"
    transcript_folder_names = ("globalStorage/state.vscdb",)
    mcp_folder_variable = "WORKSPACE_FOLDER_PATHS"
    shell_marks = (("CURSOR_AGENT", "1"),)

    shell_tools = ("shell", "run_terminal_cmd", "run_terminal_command_v2")
    edit_tools = ("write", "strreplace", "edit_file", "edit_file_v2", "search_replace", "multiedit")
    patch_tools = ("applypatch", "apply_patch")
    read_tools = ("read", "readfile", "read_file", "read_file_v2")
    path_arguments = ("target_file", "targetFile", "relativeWorkspacePath")
    declined = (re.escape(DECLINED),)
    cancelled = (re.escape(CANCELLED),)

    def settings_folder(self) -> str:
        return os.path.expanduser("~/.cursor")

    def database(self) -> str:
        return super().transcript_folders()[0]

    def projects(self) -> str:
        return os.path.join(os.environ.get("CURSOR_DATA_DIR") or self.settings_folder(), "projects")

    def transcript_folders(self) -> list[str]:
        return [self.database(), *self._folders_below(self.projects(), "agent-transcripts")]

    def _is_own(self, process: processes.Process) -> bool:
        """The command line is a script in a folder of the program's name."""
        words = processes.arguments(process)
        return self.serves_many(process) or any(self.program in each.split("/") for each in words)


def project_name(folder: str) -> str:
    return re.sub("[^a-zA-Z0-9]+", "-", folder).strip("-")


HARNESS = Cursor()
