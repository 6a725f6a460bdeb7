from typing import Literal

from recalld.core.config import Section, Settings
from recalld.features.agents.pi import PiSettings
from recalld_protocol.aliases import ALIASES, Alias
from recalld_protocol.tools import TOOLS


class ToolSettings(Section):
    table = "tools"
    fails_closed = True
    per_project = True

    enabled: bool = True
    """Whether models get the tools."""
    disabled: tuple[str, ...] = ()
    """The tools that they do not get."""
    confirm: Literal["rules", "all"] = "rules"
    """Which of a model's changes you are asked about: to rules and pins, or all."""

    def __post_init__(self) -> None:
        if unknown := [name for name in self.disabled if name not in TOOLS]:
            raise ValueError(f"{unknown[0]} is none of {', '.join(TOOLS)}")


def switched_on(settings: Settings) -> list[str]:
    chosen = settings[ToolSettings]
    return [name for name in TOOLS if chosen.enabled and name not in chosen.disabled]


def aliases_on(settings: Settings) -> dict[str, type[Alias]]:
    families, names = settings[PiSettings].old_tools, switched_on(settings)
    return {
        name: each
        for name, each in ALIASES.items()
        if each.family in families and each.stands_for in names
    }


def confirms_all(settings: Settings) -> bool:
    """A mistake in the table may hide a wish for more care, so it earns the most."""
    return settings[ToolSettings].confirm == "all" or ToolSettings.table in settings.closed
