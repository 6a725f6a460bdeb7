"""Cline's command line. Its interactive sessions run in one shared hub."""

import os

from recalld_harnesses.shared.servers import Served

COMMANDS, READS = "run_commands", "read_files"


class Cline(Served):
    name = program = "cline"
    title = "Cline"
    tested_version = "3.0.76"

    usual_home = "~/.cline"
    home_variable = "CLINE_DIR"
    transcript_folder_names = ("data/sessions",)
    # Only its editor extension sets this.
    shell_marks = (("CLINE_ACTIVE", "true"),)
    shell_may_be_unmarked = True
    # The hub starts every session's MCP servers in its own folder, and tells them nothing.
    mcp_client = "@cline/core"
    mcp_session_field = "recalldSession"
    mcp_session_is_argument = True

    shell_tools = (COMMANDS,)
    edit_tools = ("editor",)
    patch_tools = ("apply_patch",)
    read_tools = (READS,)
    declined = ("This tool call was rejected by the user", ".{,300}NOT a tool or system failure")
    cancelled = (r"Tool call \S+ was rejected before execution",)

    server_argument = "--cline-hub-daemon"
    not_a_terminal = (server_argument, "hub", "--yolo", "-y")
    folder_options = ("-c", "--cwd", "--worktree", "--id")
    # npm's installation links the binary under this name.
    other_programs = (".cline",)

    def data(self) -> str:
        return os.environ.get("CLINE_DATA_DIR") or os.path.join(self.home(), "data")

    def transcript_folders(self) -> list[str]:
        return [os.environ.get("CLINE_SESSION_DATA_DIR") or os.path.join(self.data(), "sessions")]


HARNESS = Cline()
