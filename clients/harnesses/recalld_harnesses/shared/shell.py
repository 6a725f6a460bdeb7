"""Shell commands, as harnesses record them."""

import shlex

from recalld_protocol.entries import ToolResult

# The call id of a command that the user ran.
USER_SHELL = "user-shell"


def command_line(words: list[str]) -> str:
    """A program's arguments as one would type them, without the shell that wraps a script."""
    return (
        words[2]
        if len(words) == 3 and words[1] in ("-c", "-lc") and _is_shell(words[0])
        else shlex.join(words)
    )


def command_result(call: str, exit_code: int, output: str) -> ToolResult:
    """An outcome that can be searched for, even if the command printed nothing."""
    if exit_code or not output:
        output = f"Exit code {exit_code}\n{output}".rstrip()
    return ToolResult(call, output, is_error=exit_code != 0)


def _is_shell(program: str) -> bool:
    return program.rpartition("/")[2] in ("sh", "bash", "zsh")
