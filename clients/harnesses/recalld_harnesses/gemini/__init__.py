from recalld_harnesses.shared.harness import Harness


class Gemini(Harness):
    name = program = "gemini"
    title = "Gemini CLI"
    tested_version = "0.72.0"

    usual_home = "~/.gemini"
    home_variable = "GEMINI_CLI_HOME"
    home_below_variable = ".gemini"
    transcript_folder_names = ("tmp",)
    shell_marks = (("GEMINI_CLI", "1"),)
    # Under `-p` it puts a start's context in front of the prompt, and a resume deletes both.
    is_briefed_at_prompt = True
    reports_compacted = False
    has_notes = True

    shell_tools = ("run_shell_command",)
    edit_tools = ("replace", "write_file")
    read_tools = ("read_file",)
    still_running = ("Command moved to background", "Command is running in background")
    declined = (
        r"\[Operation Cancelled\] Reason: User (?:denied|did not allow)",
        r"Tool execution (?:for .* )?denied by policy",
    )
    cancelled = (r"\[Operation Cancelled\]", "Command was (?:automatically )?cancelled")


HARNESS = Gemini()
