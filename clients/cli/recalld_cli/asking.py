"""Questions for the person at the terminal."""

import sys

from rich.prompt import Confirm

from recalld_cli import terminal


def offer(question: str, *, default: bool = False) -> bool:
    """Where nobody can answer, the answer is no."""
    if not sys.stdin.isatty():
        return False
    try:
        return Confirm.ask(terminal.styled(question), console=terminal.stderr, default=default)
    except EOFError:
        return False


def agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", flush=True)
    answer = sys.stdin.readline()
    if not (sys.stdin.isatty() and answer):
        # No Enter was echoed.
        print()
    return answer.strip().lower() in ("y", "yes")
