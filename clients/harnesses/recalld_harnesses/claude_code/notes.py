"""Claude Code keeps a folder of notes for each repository, with `MEMORY.md` as their index."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from recalld_harnesses.shared.notes import Block, Note, Notes, text_of
from recalld_harnesses.shared.walking import folder_named

_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_IMPORT = re.compile(r"(?<!\S)@([\w~./-]*\w)")
_IMPORT_DEPTH_MAX = 5
_INDEX_LINE = re.compile(r"\[[^\]\n]*\]\(([^()\n]+\.md)\)[^\n]*")
# A longer name is cut, and gets a hash.
_NAME_CHARS_MAX = 200


class ClaudeCodeNotes(Notes):
    patterns = ("projects/*/memory/*.md",)
    instruction_names = ("AGENTS.md",)

    def notes(self, path: str, blocks: Iterable[Block], known: Iterable[str]) -> Iterator[Note]:
        memory = Path(path).parent
        name = memory.parent.name
        named = (each for each in known if _is_named(each, name))
        if not (folder := next(named, None) or folder_named(name, _encoded, _is_named)):
            raise LookupError("its project's folder is gone, and no recorded session names it")
        for block in blocks:
            pointer = _INDEX_LINE.fullmatch(block.text)
            if not (pointer and os.path.isfile(memory / pointer[1])):
                yield Note(block.headings, block.text, folder)

    def loaded(self, cwd: str, root: str) -> list[Path]:
        """It falls back on AGENTS.md only in a project that has no CLAUDE.md."""
        home, folders = Path(self.harness.home()), self._searched(Path(cwd), Path(root))
        own = (each / name for each in folders for name in _INSTRUCTIONS)
        found = [path for path in own if path.parent != home and os.path.isfile(path)]
        rules = (home / "rules", *(each / ".claude/rules" for each in folders))
        found = [*(found or self._first_in(folders)), home / "CLAUDE.md"]
        found += (path for each in rules for path in each.rglob("*.md"))
        new = found
        for _ in range(_IMPORT_DEPTH_MAX):
            new = sorted({path for each in new for path in _imports(each)}.difference(found))
            found = [*found, *new]
        return found

    def loads_later(self, path: Path) -> bool:
        return path.name in _INSTRUCTIONS


def _imports(path: Path) -> list[Path]:
    with suppress(OSError, ValueError):
        named = (path.parent / os.path.expanduser(each) for each in _IMPORT.findall(text_of(path)))
        return [each.resolve() for each in named if os.path.isfile(each)]
    return []


def _encoded(path: str) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", path)


def _is_named(folder: str, name: str) -> bool:
    own = _encoded(folder)
    return own == name or (len(own) > _NAME_CHARS_MAX and name.startswith(own[:_NAME_CHARS_MAX]))


NOTES = ClaudeCodeNotes
