"""A short program that setup writes whole, and that a harness loads or runs."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recalld_harnesses.shared.wiring.harness import runs
from recalld_harnesses.shared.wiring.settings import SettingsFile, Untouchable

_MARK = "Written by `recall setup` for"
_PROGRAM = re.compile(rf'^(?://|#) {_MARK} (".*")', re.MULTILINE)


class Script(SettingsFile):
    language = "text"
    empty = b""

    def programs(self) -> list[str]:
        return list(self._data.values())

    def wire(self, recall: str, what: str, source: Callable[[str], str]) -> None:
        """`what` is its name for the user. `source` gives its code for a path of `recall`."""
        present = self.programs()
        if self._text.strip() and not present:
            raise Untouchable(self.path, f"is not {what}", "Rename or remove it.")
        if not (present and runs(present[0], recall) and source(present[0]) in self._text):
            comment = "//" if self.path.suffix == ".js" else "#"
            self._take(f"{comment} {_MARK} {json.dumps(recall)}.\n{source(recall)}")
            self.has_bom = False
            self.changes.append(f"write {what}, which runs {recall}")

    def unwire(self, what: str) -> None:
        if self.programs():
            self._take("")
            self.changes.append(f"remove {what}")

    def _parse(self, text: str) -> Any:
        return {"program": json.loads(found[1])} if (found := _PROGRAM.search(text)) else {}


def plugin_loader(plugin: Path) -> Callable[[str], str]:
    """It only names the installed plugin, so an upgrade leaves no old copy behind."""
    load = f"import {{ plugin }} from {json.dumps(str(plugin))};"
    return lambda recall: f"{load}\n\nexport default plugin({json.dumps(recall)});\n"
