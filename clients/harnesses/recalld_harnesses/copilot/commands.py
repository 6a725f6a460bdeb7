"""How a command ended, which Copilot CLI says only in the last line of its output."""

import re

_ENDED = re.compile(r"<[^<>\n]*(?:completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_RUNNING = re.compile(
    r"<(?:detached )?command (?:started in [a-z ]+ with shellId: ([^\s<>]+)"
    r"|with shellId: ([^\s<>]+) (?:is still running|moved to background)[^\n]*)>\s*\Z"
)


def ended(text: str) -> tuple[str, int | None]:
    """The output, and the exit code if there is one."""
    found = _ENDED.search(text, text.rstrip().rfind("\n") + 1)
    return (text[: found.start()].strip("\n"), int(found[1])) if found else (text, None)


def running(text: str) -> tuple[str, str | None]:
    """The output so far, and the id of the shell if the command runs on."""
    found = _RUNNING.search(text, text.rstrip().rfind("\n") + 1)
    return (text[: found.start()].strip("\n"), found[1] or found[2]) if found else (text, None)
