"""pi has no hooks: recalld's extension, in `clients/pi`, runs inside it."""

from recalld_harnesses.shared.harness import Harness


class Pi(Harness):
    name = title = program = "pi"

    usual_home = "~/.pi/agent"
    home_variable = "PI_CODING_AGENT_DIR"
    transcript_folder_names = ("sessions",)
    session_variable = "PI_SESSION_ID"
    has_hooks = False

    shell_tools = ("bash", "powershell")
    edit_tools = ("edit", "write")
    read_tools = ("read",)


HARNESS = Pi()
