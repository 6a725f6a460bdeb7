"""OpenCode keeps no notes of its own."""

from pathlib import Path

from recalld_harnesses.shared.notes import Notes

_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


class OpenCodeNotes(Notes):
    def loaded(self, cwd: str, root: str) -> list[Path]:
        """One of the user's files, and in the worktree all of the first name that it finds."""
        own = (Path(self.harness.settings_folder(), _NAMES[0]), Path.home() / ".claude/CLAUDE.md")
        folders = [each for each in (Path(cwd), *Path(cwd).parents) if each.is_relative_to(root)]
        found = ([path for each in folders if (path := each / name).is_file()] for name in _NAMES)
        return [*[path for path in own if path.is_file()][:1], *next(filter(None, found), [])]

    def loads_later(self, path: Path) -> bool:
        return path.name == next((name for name in _NAMES if path.with_name(name).is_file()), None)


NOTES = OpenCodeNotes
