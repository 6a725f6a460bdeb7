"""What wiring any harness involves."""

import os
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from recalld_harnesses.shared.harness import Harness
from recalld_harnesses.shared.wiring import receipts
from recalld_harnesses.shared.wiring.json_text import Key
from recalld_harnesses.shared.wiring.settings import (
    SettingsFile,
    TomlSettings,
    TreeSettings,
    Untouchable,
)
from recalld_protocol.errors import RecallError

S = TypeVar("S", bound=SettingsFile)

COMMAND = "recall"
SERVER = "recalld"
_SERVER_ENTRY = f"the MCP server {SERVER}"


class Wiring(ABC):
    """One reading of a harness's settings. Edits reach the disk only through `save`."""

    harness: ClassVar[Harness]
    # False if the harness takes neither hooks, an extension nor MCP.
    is_possible: ClassVar[bool] = True

    def __init__(self) -> None:
        self.folder = Path(self.harness.settings_folder())
        self.files: list[SettingsFile] = []
        receipt = receipts.load(self.folder)
        self.was_wired = receipt is not None and not receipt.removed
        self.receipt = receipt or receipts.Receipt()

    @classmethod
    def is_installed(cls) -> bool:
        """An editor's extension brings the folder, but puts no program on PATH."""
        folders = (cls.harness.home(), cls.harness.settings_folder())
        on_path = not cls.harness.program_is_ambiguous and shutil.which(cls.harness.program)
        return any(map(os.path.isdir, folders)) or bool(on_path)

    def wire(self, recall: str) -> None:
        """Add what is missing, and point what is there at this installation."""
        before = self._entries()
        own = self._own()
        self._wire(recall)
        # If nothing was missing, an earlier setup has been here, and its receipt is lost.
        if not self.was_wired and (self.receipt.removed or before != self._entries()):
            own = before
        self.receipt.own, self.receipt.removed = own, False

    def unwire(self) -> list[str]:
        """Take out what setup added. Returns the names of the entries that stay."""
        own = self._entries() if self.receipt.removed else self._own()
        self._unwire(own)
        self.receipt.own = own
        return sorted(name for name in own if "/" not in name)

    @abstractmethod
    def wired_paths(self) -> list[str]:
        """What the settings now name of recalld's files."""

    def obstacles(self) -> Iterator[RecallError]:
        """Why the harness will not use its wiring until the user acts."""
        yield from ()

    def changed(self) -> list[SettingsFile]:
        files = [file for file in self.files if file.changes]
        for file in files:
            file.check_writable()
        return files

    def save(self, *, wired: bool) -> None:
        files = self.changed()
        if wired:
            above = (each for file in files for each in file.path.parents)
            self.receipt.folders |= {str(each) for each in above if not os.path.lexists(each)}
            receipts.store(self.folder, self.receipt)
        for file in files:
            file.save()
        if not wired:
            for folder in sorted(self.receipt.folders, reverse=True):
                with suppress(OSError):
                    os.rmdir(folder)
            left = receipts.Receipt(removed=True) if self.receipt.own else None
            receipts.store(self.folder, left)

    @abstractmethod
    def _entries(self) -> set[str]:
        """A name for each entry for recalld that is there. A part of one is `ENTRY/PART`."""

    @abstractmethod
    def _wire(self, recall: str) -> None: ...

    @abstractmethod
    def _unwire(self, own: set[str]) -> None: ...

    def _perhaps_own(self) -> set[str]:
        """What to leave when no receipt says which entries the user had."""
        return set()

    def _own(self) -> set[str]:
        recorded = self.receipt.own
        return self._entries() & (self._perhaps_own() if recorded is None else recorded)

    def _open(self, kind: type[S], path: Path) -> S:
        self.files.append(file := kind(path, self.receipt.blanks.setdefault(path.name, {})))
        return file


class McpServer:
    """The entry for `recall mcp`, in a table of servers. An option that is None is left out."""

    # Where an entry has the program.
    program_key: ClassVar[Key] = ("command",)

    def __init__(self, file: TreeSettings, table: str, **options: Any) -> None:
        self._file = file
        options = {"args": ["mcp"], **options}
        self._options = {name: value for name, value in options.items() if value is not None}
        self._key = (table, SERVER)

    def programs(self) -> list[str]:
        present = self._file.get(self._key, dict).get(self.program_key[0])
        command = self._file.get((*self._key, *self.program_key), str) if present else ""
        return [command] if os.path.basename(command) == COMMAND else []

    def entries(self) -> set[str]:
        if not self.programs():
            return set()
        present = self._options.keys() & self._file.get(self._key, dict)
        return {_SERVER_ENTRY, *(f"{_SERVER_ENTRY}/{name}" for name in present)}

    def obstacles(self, harness: str) -> Iterator[RecallError]:
        if self._file.get(self._key, dict).get("enabled") is False:
            message = f"{harness} has {_SERVER_ENTRY} switched off."
            yield RecallError("settings", message, f"Set its `enabled` in {self._file.path}.")

    def wire(self, recall: str) -> None:
        """Options that the user has changed stay so."""
        file, present = self._file, self._file.get(self._key, dict)
        entry = self._entry(recall)
        if not present:
            (file.add_table if isinstance(file, TomlSettings) else file.put)(self._key, entry)
            file.changes.append(f"add the MCP server {SERVER}: {recall} mcp")
            return
        if not self.programs():
            raise Untouchable(
                file.path, f"has another MCP server named {SERVER}", "Rename or remove it."
            )
        if not runs(self.programs()[0], recall):
            file.put((*self._key, *self.program_key), recall)
            file.changes.append(f"set {self.program_key[0]} of the MCP server {SERVER}")
        for name, value in entry.items():
            if name not in present:
                file.put((*self._key, name), value)
                file.changes.append(f"set {name} of the MCP server {SERVER}")

    def unwire(self, own: set[str]) -> None:
        """The user's own entry loses only the options that setup gave it."""
        if _SERVER_ENTRY in own:
            present = self._file.get(self._key, dict)
            for name, value in self._options.items():
                if f"{_SERVER_ENTRY}/{name}" not in own and present.get(name) == value:
                    self._file.delete((*self._key, name))
                    self._file.changes.append(f"remove {name} of the MCP server {SERVER}")
        elif self.programs():
            self._file.delete(self._key)
            self._file.changes.append(f"remove the MCP server {SERVER}")

    def _entry(self, recall: str) -> dict[str, Any]:
        return {str(self.program_key[0]): recall, **self._options}


def recall_path() -> str:
    """Links stay unresolved: an installer's link outlives the environment that it points into."""
    if os.path.basename(sys.argv[0]) == COMMAND:
        return os.path.abspath(sys.argv[0])
    return os.path.join(sysconfig.get_path("scripts"), COMMAND)


def located(program: str) -> str | None:
    """The file that a shell would run."""
    return shutil.which(os.path.expandvars(os.path.expanduser(program)))


def runs(program: str, recall: str) -> bool:
    found = located(program)
    return program == recall or bool(found and os.path.realpath(found) == os.path.realpath(recall))
