"""What setup, doctor and `recall service` need of a service manager."""

import os
from typing import Literal, Protocol

from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

Standing = Literal["no_manager", "absent", "other_store", "outdated", "inactive", "active"]

# A manager has its own environment, which may lack what this shell has.
_CARRIED = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")


class Manager(Protocol):
    # Among its `states`: what must be active, and what runs the daemon.
    trigger: str
    service: str
    # What the user is told after installing.
    advice: str

    def installed_for(self, paths: Paths) -> bool: ...

    def standing(self, paths: Paths) -> Standing: ...

    def states(self) -> dict[str, str]: ...

    def install(self, paths: Paths) -> list[str]:
        """The files that it wrote."""

    def remove(self) -> list[str]:
        """The files that it removed."""


def environment(paths: Paths) -> dict[str, str]:
    """Refuses a store that no daemon could serve."""
    if problem := paths.socket_problem():
        raise RecallError("invalid_params", problem, "Set RECALLD_HOME to a shorter path.")
    variables = {"RECALLD_HOME": paths.home, **{name: os.environ.get(name) for name in _CARRIED}}
    return {name: value for name, value in variables.items() if value}
