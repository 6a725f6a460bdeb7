from recalld_harnesses.shared.harness import Harness


class ClaudeCode(Harness):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    tested_version = "2.1.358"

    usual_home = "~/.claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    transcript_folder_names = ("projects",)
    session_variable = "CLAUDE_CODE_SESSION_ID"
    has_notes = True

    shell_tools = ("bash", "powershell")
    edit_tools = ("edit", "write", "multiedit", "notebookedit")
    read_tools = ("read",)
    still_running = ("Command running in background",)
    declined = (
        "The user doesn't want to ",
        "Permission for this (?:tool use|action) (?:was|has been) denied",
        "Permission to use (?s:.*) has been denied",
        r"\[Request interrupted by user",
    )
    cancelled = ("<tool_use_error>", r"\[Tool call skipped")


HARNESS = ClaudeCode()
