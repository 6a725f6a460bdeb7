import os

from recalld_harnesses.shared.harness import Harness


class Qwen(Harness):
    name = program = "qwen"
    title = "Qwen Code"
    tested_version = "0.24.4"

    usual_home = "~/.qwen"
    home_variable = "QWEN_HOME"
    transcript_folder_names = ("projects",)
    session_variable = "QWEN_CODE_SESSION_ID"
    shell_marks = (("QWEN_CODE", "1"),)
    has_notes = True

    shell_tools = ("run_shell_command",)
    edit_tools = ("edit", "write_file", "notebook_edit")
    read_tools = ("read_file",)
    still_running = ("Background shell started",)
    declined = (
        r"\[Operation Cancelled\] Reason: User did not allow",
        r"Qwen Code requires permission to use .* but that permission was declined",
    )
    cancelled = (r"\[Operation Cancelled\]", "Command was cancelled")

    def transcript_folders(self) -> list[str]:
        moved = os.environ.get("QWEN_RUNTIME_DIR")
        others = [os.path.abspath(os.path.expanduser(f"{moved}/projects"))] if moved else []
        return [*super().transcript_folders(), *others]


HARNESS = Qwen()
