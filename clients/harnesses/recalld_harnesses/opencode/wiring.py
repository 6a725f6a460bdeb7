"""OpenCode: a file in `plugins/` that loads `plugin.js`, and the MCP server in its settings."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recalld_harnesses.opencode import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring, runs
from recalld_harnesses.shared.wiring.settings import JsoncSettings, SettingsFile, Untouchable
from recalld_protocol.errors import RecallError

_PLUGIN = Path(__file__).with_name("plugin.js")
_ENTRY = "recalld's plugin"
_MARK = "// Written by `recall setup`."
_PROGRAM = re.compile(r'^export default plugin\((".*")\);', re.MULTILINE)
# OpenCode merges them all, and itself edits the first that there is.
_SETTINGS = ("opencode.jsonc", "opencode.json", "config.json")


class _Loader(SettingsFile):
    """It only names the installed plugin, so an upgrade leaves no old copy behind."""

    language = "JavaScript"
    empty = b""

    def program(self) -> str | None:
        program: str | None = self._data.get("program")
        return program

    def wire(self, recall: str) -> None:
        program = self.program()
        if self._text.strip() and not program:
            raise Untouchable(self.path, "is not recalld's plugin", "Rename or remove it.")
        source = json.dumps(str(_PLUGIN))
        if not (program and runs(program, recall) and source in self._text):
            load = f"import {{ plugin }} from {source};"
            self._take(f"{_MARK}\n{load}\n\nexport default plugin({json.dumps(recall)});\n")
            self.changes.append(f"load {_ENTRY}, which runs {recall} hook opencode")

    def unwire(self) -> None:
        if self.program():
            self._take("")
            self.changes.append(f"remove {_ENTRY}")

    def _parse(self, text: str) -> Any:
        found = _PROGRAM.search(text) if _MARK in text else None
        return {"program": json.loads(found[1])} if found else {}


class _Server(McpServer):
    program_key = ("command", 0)

    def _entry(self, recall: str) -> dict[str, Any]:
        return {**self._options, "command": [recall, "mcp"]}


class OpenCodeWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._loader = self._open(_Loader, self.folder / "plugins" / f"{SERVER}.js")
        names = [name for name in _SETTINGS if os.path.exists(self.folder / name)]
        files = [self._open(JsoncSettings, self.folder / each) for each in names or _SETTINGS[1:2]]
        settings = next((f for f in files if SERVER in f.get(("mcp",), dict)), files[0])
        self._server = _Server(settings, "mcp", args=None, type="local")

    def wired_paths(self) -> list[str]:
        return [*filter(None, [self._loader.program()]), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        return self._server.obstacles(HARNESS.title)

    def save(self, *, wired: bool) -> None:
        super().save(wired=wired)
        for folder in () if wired else self._folders():
            if folder.name in self.receipt.added:
                with suppress(OSError):
                    folder.rmdir()

    def _folders(self) -> tuple[Path, Path]:
        return self._loader.path.parent, self.folder

    def _entries(self) -> set[str]:
        return self._server.entries() | ({_ENTRY} if self._loader.program() else set())

    def _wire(self, recall: str) -> None:
        self.receipt.added |= {each.name: "folder" for each in self._folders() if not each.exists()}
        self._loader.wire(recall)
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        # Only setup writes that file.
        own.discard(_ENTRY)
        self._loader.unwire()
        self._server.unwire(own)


WIRING = OpenCodeWiring
