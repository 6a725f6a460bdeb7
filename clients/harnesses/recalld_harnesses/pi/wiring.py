"""pi: the extension, as a local package in settings.json."""

import os
from pathlib import Path

from recalld_harnesses.pi import HARNESS
from recalld_harnesses.shared.wiring.harness import Wiring
from recalld_harnesses.shared.wiring.json_text import Key
from recalld_harnesses.shared.wiring.settings import JsonSettings

_PACKAGES = ("packages",)
_ENTRY = "recalld's package"


class PiWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsonSettings, self.folder / "settings.json")
        self._package = str(pi_package())

    def _entries(self) -> set[str]:
        return {_ENTRY} if self._packages() else set()

    def _perhaps_own(self) -> set[str]:
        """Setup writes an absolute path, and `pi install` a relative one."""
        paths = (self._settings.get(key, str) for key in self._packages())
        return set() if any(map(os.path.isabs, paths)) else {_ENTRY}

    def _wire(self, recall: str) -> None:
        entries = self._packages()
        if not entries:
            self._settings.append(_PACKAGES, self._package)
            self._settings.changes.append(f"add the package {self._package}")
        elif not any(map(self._is_current, entries.values())):
            self._settings.put(next(iter(entries)), self._package)
            self._settings.changes.append(f"point recalld's package at {self._package}")
        self.receipt.added["package"] = self._package

    def _unwire(self, own: set[str]) -> None:
        if _ENTRY in own:
            return
        for key, path in reversed(self._packages().items()):
            self._settings.delete(key[:2])
            self._settings.changes.append(f"remove the package {path}")

    def wired_paths(self) -> list[str]:
        return list(self._packages().values())

    def _packages(self) -> dict[Key, str]:
        """Where the settings name the extension of this or an earlier installation, and its path.

        An entry is a source or an object that has one. `pi install` makes it relative.
        """
        found = {}
        for index, entry in enumerate(self._settings.get(_PACKAGES, list)):
            key: Key = (*_PACKAGES, index, *(["source"] if isinstance(entry, dict) else []))
            path = os.path.normpath(self.folder / os.path.expanduser(self._settings.get(key, str)))
            if path == self.receipt.added.get("package") or self._is_current(path):
                found[key] = path
        return found

    def _is_current(self, path: str) -> bool:
        return os.path.realpath(path) == os.path.realpath(self._package)


def pi_package() -> Path:
    """The extension, as `pi install` takes it: in the checkout, or else where the wheel has it."""
    beside = Path(__file__).resolve().parents[2]
    return beside.parent / "pi" if beside.name == "harnesses" else beside / "recalld_node" / "pi"


WIRING = PiWiring
