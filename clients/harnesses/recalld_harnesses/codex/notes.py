"""Codex keeps one handbook of task groups, and a summary of the user that every prompt gets."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from recalld_harnesses.shared.notes import Block, Note, Notes

# These sections only point to its rollouts.
_POINTERS = re.compile(r"rollout_summary_files|keywords|What['’]s in Memory", re.IGNORECASE)
_HEADER = re.compile(r"v\d+\Z|(?:scope|applies_to):")
_FOLDER = re.compile(r"^applies_to:.*?\bcwd=`?(/[^;,`*\n]*?)(?:/?\*| and | or | \(|[;,`]|$)", re.M)
_TASKS = re.compile(r" ?\[Task \d+\]")


class CodexNotes(Notes):
    patterns = tuple(
        f"{folder}/{name}"
        for folder in ("memories", "memories_v2")
        for name in ("MEMORY.md", "memory_summary.md")
    )

    def notes(self, path: str, blocks: Iterable[Block], known: Iterable[str]) -> Iterator[Note]:
        for block in blocks:
            if not (_HEADER.match(block.text) or any(map(_POINTERS.fullmatch, block.headings))):
                folder = _FOLDER.search(block.opening)
                group = tuple(each.removeprefix("Task Group: ") for each in block.headings)
                yield Note(group, _TASKS.sub("", block.text), folder[1].strip() if folder else None)

    def _searched(self, cwd: Path, root: Path) -> list[Path]:
        return [each for each in (cwd, *cwd.parents) if each == cwd or each.is_relative_to(root)]


NOTES = CodexNotes
