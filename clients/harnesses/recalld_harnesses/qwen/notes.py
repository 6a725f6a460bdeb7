from pathlib import Path

from recalld_harnesses.shared.notes import Notes


class QwenNotes(Notes):
    instruction_names = ("QWEN.md", "AGENTS.md", ".qwen/QWEN.local.md")

    def loaded(self, cwd: str, root: str) -> list[Path]:
        """It loads all of them, not only the first."""
        folders = (Path(self.harness.home()), *self._searched(Path(cwd), Path(root)))
        paths = (each / name for each in folders for name in self.instruction_names)
        return [path for path in paths if path.is_file()]


NOTES = QwenNotes
