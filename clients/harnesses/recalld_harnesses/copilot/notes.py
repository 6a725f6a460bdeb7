"""Copilot CLI keeps its own memory on GitHub, and loads every kind of instruction file."""

import os
from pathlib import Path

from recalld_harnesses.shared.notes import Notes


class CopilotNotes(Notes):
    instruction_names = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")

    def loaded(self, cwd: str, root: str) -> list[Path]:
        within = (
            each for each in self._searched(Path(cwd), Path(root)) if each.is_relative_to(root)
        )
        found = (folder / name for folder in within for name in self.instruction_names)
        own = Path(self.harness.home(), "copilot-instructions.md")
        return list(filter(os.path.isfile, (own, *found)))


NOTES = CopilotNotes
