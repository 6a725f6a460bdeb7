"""The coding agents that recalld knows, a folder for each. Hooks import this: keep it bare."""

import os

from recalld_harnesses.shared.harness import Harness
from recalld_protocol import processes

NAMES = (
    "claude-code",
    "codex",
    "pi",
    "copilot",
    "gemini",
    "qwen",
    "droid",
    "opencode",
    "aider",
    "goose",
    "zed",
    "cline",
    "cursor",
    "vscode",
)
OWN_SESSION_VARIABLE = "RECALLD_SESSION"


def named(name: str) -> Harness:
    folder = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["HARNESS"])
    harness: Harness = folder.HARNESS
    return harness


def every() -> list[Harness]:
    return [named(name) for name in NAMES]


def none_found() -> str:
    *titles, last = (each.title for each in every())
    return f"Found neither {', '.join(titles)} nor {last}."


def session_variables() -> dict[str, str]:
    """Each variable by which a harness tells its shell the session, with that harness's name."""
    return {each.session_variable: each.name for each in every() if each.session_variable}


def current_session() -> str | None:
    """The session of the harness whose shell this is."""
    variables = (OWN_SESSION_VARIABLE, *session_variables())
    return next(filter(None, map(os.environ.get, variables)), None)


def owners_of_shell() -> list[Harness]:
    """The harnesses whose shell this is. One agent may have started another."""
    return [each for each in every() if each.is_own_shell()]


def process_of(name: str, pid: int, cwd: str | None) -> processes.Process | None:
    """The process of the agent that started `pid`. An unknown agent's program has its name."""
    return named(name).process(pid, cwd) if name in NAMES else processes.nearest(pid, name)


def runs_extension(name: str | None) -> bool:
    return name in NAMES and named(name).runs_extension


def serves_many(process: processes.Process) -> bool:
    return any(each.serves_many(process) for each in every())
