"""recalld's own config.toml, edited with the same care as a harness's settings."""

import os
from pathlib import Path
from typing import Any

from recalld_cli import connection
from recalld_cli.wiring.settings import TomlSettings
from recalld_client import launch
from recalld_protocol import admin
from recalld_protocol.paths import Paths


class OwnSettings(TomlSettings):
    """A setting's name is TABLE.KEY."""

    def __init__(self) -> None:
        super().__init__(Path(Paths().config), {})

    def value_of(self, name: str) -> Any:
        table, key = name.split(".")
        return self.get((table,), dict).get(key)

    def set(self, name: str, value: Any) -> None:
        table, key = name.split(".")
        if self.has_header((table,)):
            self.put((table, key), value)
        else:
            self.add_table((table,), {key: value})

    def apply(self) -> None:
        self.check_writable()
        self.save()
        if launch.may_start() or os.path.exists(Paths().socket):
            connection.call(admin.ReloadConfig())
