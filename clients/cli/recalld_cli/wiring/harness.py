"""What wiring any harness involves."""

import os
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from recalld_cli import harnesses
from recalld_cli.wiring import receipts
from recalld_cli.wiring.settings import JsonSettings, Settings, TomlSettings, Untouchable
from recalld_protocol.errors import RecallError

S = TypeVar("S", bound=Settings)

COMMAND = "recall"
SERVER = "recalld"


class Wiring(ABC):
    """One reading of a harness's settings. Edits reach the disk only through `save`."""

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]

    def __init__(self) -> None:
        self.folder = Path(harnesses.folder(self.name))
        self.files: list[Settings] = []
        receipt = receipts.load(self.folder)
        self.was_wired = receipt is not None
        self.receipt = receipt or receipts.Receipt()

    @classmethod
    def is_installed(cls) -> bool:
        """An editor's extension brings the folder, but puts no program on PATH."""
        return os.path.isdir(harnesses.folder(cls.name)) or bool(shutil.which(cls.program))

    @abstractmethod
    def wire(self, recall: str) -> None:
        """Add what is missing, and point what is there at this installation."""

    @abstractmethod
    def unwire(self) -> None: ...

    @abstractmethod
    def wired_paths(self) -> list[str]:
        """What the settings now name of recalld's files."""

    def obstacles(self) -> Iterator[RecallError]:
        """Why the harness will not use its wiring until the user acts."""
        yield from ()

    def changed(self) -> list[Settings]:
        files = [file for file in self.files if file.changes]
        for file in files:
            file.check_writable()
        return files

    def save(self, *, wired: bool) -> None:
        files = self.changed()
        if wired:
            receipts.store(self.folder, self.receipt)
        for file in files:
            file.save()
        if not wired:
            receipts.store(self.folder, None)

    def _open(self, kind: type[S], path: Path) -> S:
        self.files.append(file := kind(path, self.receipt.blanks.setdefault(path.name, {})))
        return file


class McpServer:
    """The entry for `recall mcp`, in a table of servers."""

    def __init__(self, file: JsonSettings | TomlSettings, table: str) -> None:
        self._file = file
        self._key = (table, SERVER)

    def programs(self) -> list[str]:
        command = self._file.get((*self._key, "command"), str)
        return [command] if os.path.basename(command) == COMMAND else []

    def wire(self, recall: str, **options: Any) -> None:
        """Options that the user has changed stay so."""
        file, present = self._file, self._file.get(self._key, dict)
        entry = {"command": recall, "args": ["mcp"], **options}
        if not present:
            (file.put if isinstance(file, JsonSettings) else file.add_table)(self._key, entry)
            file.changes.append(f"add the MCP server {SERVER}: {recall} mcp")
            return
        if not self.programs():
            raise Untouchable(
                file.path, f"has another MCP server named {SERVER}", "Rename or remove it."
            )
        for name, value in entry.items():
            if name not in present or (name == "command" and not runs(present[name], recall)):
                file.put((*self._key, name), value)
                file.changes.append(f"set {name} of the MCP server {SERVER}")

    def unwire(self) -> None:
        if self.programs():
            self._file.delete(self._key)
            self._file.changes.append(f"remove the MCP server {SERVER}")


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
