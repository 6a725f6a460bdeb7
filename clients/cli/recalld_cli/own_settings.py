"""recalld's own settings files, edited with the same care as a harness's settings."""

import os
from pathlib import Path
from typing import Any

from recalld_cli import connection
from recalld_client import launch
from recalld_harnesses.shared.wiring.settings import TomlSettings
from recalld_protocol import admin
from recalld_protocol.paths import Paths


class OwnSettings(TomlSettings):
    """A setting's name is TABLE.KEY."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(path or Path(Paths().config), {})

    def value_of(self, name: str) -> Any:
        table, key = name.split(".")
        return self.get((table,), dict).get(key)

    def set(self, name: str, value: Any) -> None:
        table, key = name.split(".")
        if self.has_header((table,)):
            self.put((table, key), value)
        else:
            self.add_table((table,), {key: value})

    def apply(self, *, private: bool = False) -> None:
        """A `private` file is first closed to other users."""
        self.check_writable()
        if private and self.exists:
            self.path.chmod(0o600)
        self.save()
        if launch.may_start() or os.path.exists(Paths().socket):
            connection.call(admin.ReloadConfig())
