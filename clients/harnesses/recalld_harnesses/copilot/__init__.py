from recalld_harnesses.shared.harness import Harness

RUNS_ON = "Command still running with shellId"


class Copilot(Harness):
    name = program = "copilot"
    title = "Copilot CLI"
    tested_version = "1.0.102"

    usual_home = "~/.copilot"
    home_variable = "COPILOT_HOME"
    transcript_folder_names = ("session-state",)
    session_variable = "COPILOT_AGENT_SESSION_ID"
    reports_compacted = False
    has_notes = True

    shell_tools = ("bash", "powershell", "local_shell")
    edit_tools = ("edit", "create")
    patch_tools = ("apply_patch",)
    read_tools = ("view",)
    still_running = (RUNS_ON,)
    declined = (
        "The user rejected this tool call",
        "Permission to run this tool was denied",
        "Permission denied and could not request permission",
    )
    polling_arguments = ("shellId",)


HARNESS = Copilot()
