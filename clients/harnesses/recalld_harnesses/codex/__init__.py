from recalld_harnesses.shared.servers import Served
from recalld_protocol import processes


class Codex(Served):
    name = program = "codex"
    title = "Codex"
    tested_version = "0.177.3"

    usual_home = "~/.codex"
    home_variable = "CODEX_HOME"
    transcript_folder_names = ("archived_sessions", "sessions")
    session_variable = "CODEX_THREAD_ID"
    mcp_session_field = "threadId"
    # It begins a turn without the tools of a server that is not ready within a second.
    mcp_client, mcp_listing_seconds = "codex-mcp-client", 0.3
    has_notes = True

    shell_tools = ("shell", "shell_command", "exec_command", "bash")
    patch_tools = ("apply_patch",)
    read_tools = ("view_image",)
    still_running = ("Process running with session ID",)
    declined = (
        r".{,200}rejected by user(?! approval)",
        r"\w+ failed for `(?s:.*)Rejected\(\W*rejected by user",
        r"declined(?:\n|\Z)",
    )
    cancelled = (r"\w+ failed(?::| for `)", "failed to parse function arguments", "aborted by user")
    polling_arguments = ("session_id",)

    server_argument = "--managed-daemon"
    not_a_terminal = ("app-server", "exec", "e", "review", "mcp-server", "--no-daemon")
    folder_options = ("-C", "--cd")

    def serves_many(self, process: processes.Process) -> bool:
        return "app-server" in processes.arguments(process)


HARNESS = Codex()
