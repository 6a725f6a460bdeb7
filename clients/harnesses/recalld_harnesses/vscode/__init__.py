"""VS Code's Copilot Chat, with the agent that runs in the editor itself."""

import os
import re

from recalld_harnesses.shared.editors import SETTINGS, Editor

DECLINED = "The user skipped this call."


class VsCode(Editor):
    name = "vscode"
    title = "VS Code"
    program = "code"

    home_below_variable = "Code/User"
    usual_home = f"{SETTINGS}/{home_below_variable}"
    transcript_folder_names = ("globalStorage/emptyWindowChatSessions",)
    shell_marks = (("COPILOT_AGENT", "1"),)
    reports_compacted = False

    # Its hooks name a tool as the model does. Its store has other names.
    shell_tools = ("run_in_terminal",)
    edit_tools = (
        "edit",
        "create_file",
        "replace_string_in_file",
        "multi_replace_string_in_file",
        "insert_edit_into_file",
        "edit_notebook_file",
    )
    patch_tools = ("apply_patch",)
    read_tools = ("read_file", "copilot_readfile")
    path_arguments = ("filePath",)
    declined = (re.escape(DECLINED),)

    def transcript_folders(self) -> list[str]:
        workspaces = os.path.join(self.home(), "workspaceStorage")
        return [*self._folders_below(workspaces, "chatSessions"), *super().transcript_folders()]


HARNESS = VsCode()
