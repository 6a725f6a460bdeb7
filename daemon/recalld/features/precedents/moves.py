"""A stretch of a session as one sequence of what was said and done. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from recalld.features.episodes import prompts
from recalld.features.episodes.cutting import Step
from recalld.features.sessions import activity
from recalld.features.sessions.activity import Ran, Touched
from recalld_protocol.entries import Text, ToolCall


class Said(NamedTuple):
    text: str
    by_user: bool


class Move(NamedTuple):
    """`position` is that of its entry in the session."""

    position: int
    what: Ran | Touched | Said


def of(steps: Sequence[Step], root: str | None) -> list[Move]:
    """Paths under `root` become relative to it, so that they hold in any worktree."""
    done: dict[str, list[Ran | Touched]] = {}
    for each in activity.activities(block for step in steps for block in step.blocks):
        done.setdefault(each.call, []).append(_relative(each, root) if root else each)
    moves: list[Move] = []
    for step in steps:
        for block in step.blocks:
            if isinstance(block, ToolCall):
                moves += (Move(step.position, each) for each in done.pop(block.id, ()))
            elif isinstance(block, Text) and step.role != "tool":
                by_user = step.role == "user"
                if text := prompts.typed(block.text) if by_user else block.text.strip():
                    moves.append(Move(step.position, Said(text, by_user)))
    return moves


def _relative(done: Ran | Touched, root: str) -> Ran | Touched:
    if isinstance(done, Touched):
        return replace(done, path=done.path.removeprefix(f"{root}/"))
    command = f" {done.command.removeprefix(f'cd {root} && ')}".replace(f" {root}/", " ./")
    return replace(done, command=command[1:])
