"""A stretch of a session as one sequence of what was said and done. Pure."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recalld.features.episodes import prompts
from recalld.features.episodes.cutting import Step
from recalld.features.sessions import activity
from recalld.features.sessions.activity import Ran, Touched
from recalld_protocol.entries import Text, ToolCall, ToolResult


class Said(NamedTuple):
    text: str
    by_user: bool


class Refused(NamedTuple):
    """The user declined an edit of this file."""

    path: str


class Move(NamedTuple):
    """`position` is that of its entry in the session. `written` is the text of an edit's call."""

    position: int
    what: Ran | Touched | Said | Refused
    written: str = ""


def of(steps: Sequence[Step], root: str | None) -> list[Move]:
    """Paths under `root` become relative to it, so that they hold in any worktree."""
    blocks = [block for step in steps for block in step.blocks]
    done: dict[str, list[Ran | Touched]] = {}
    for each in activity.activities(blocks):
        done.setdefault(each.call, []).append(each)
    declined = {b.call_id for b in blocks if isinstance(b, ToolResult) and activity.is_declined(b)}
    moves: list[Move] = []
    for step in steps:
        for block in step.blocks:
            if isinstance(block, ToolCall):
                moves += _of_call(step.position, block, done.pop(block.id, []), root)
                if block.id in declined:
                    paths = activity.files_to_edit(block.name, block.arguments)
                    moves += (Move(step.position, Refused(_within(root, path))) for path in paths)
            elif isinstance(block, Text) and step.role != "tool":
                by_user = step.role == "user"
                if text := prompts.typed(block.text) if by_user else block.text.strip():
                    moves.append(Move(step.position, Said(text, by_user)))
    return moves


def _of_call(
    position: int, call: ToolCall, done: list[Ran | Touched], root: str | None
) -> Iterator[Move]:
    for each in done:
        if isinstance(each, Touched):
            written = str(call.arguments) if each.edited else ""
            yield Move(position, replace(each, path=_within(root, each.path)), written)
        elif root:
            spaced = f" {each.command.removeprefix(f'cd {root} && ')}".replace(f" {root}/", " ./")
            yield Move(position, replace(each, command=spaced[1:]))
        else:
            yield Move(position, each)


def _within(root: str | None, path: str) -> str:
    return os.path.normpath(path.removeprefix(f"{root}/") if root else path)
