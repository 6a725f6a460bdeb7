"""What a harness tells its model of the tools, so that the cost can be counted. Pure."""

from collections.abc import Sequence

import msgspec

import recalld_harnesses as harnesses
from recalld.core.config import Settings
from recalld.features.agents.pi import PiSettings
from recalld.features.tools.settings import aliases_on, switched_on
from recalld_protocol import tools


def made(settings: Settings, harness: str | None) -> tuple[list[str], str]:
    """The names of the tools that it offers, and their definitions much as it sends them."""
    extended = harnesses.runs_extension(harness)
    planned = extended and settings[PiSettings].planner == "managed"
    names = tools.usable(switched_on(settings), planned=planned)
    offered = [tools.offer(tools.TOOLS[name]) for name in names]
    if not extended:
        sent = _sent(offered, f"mcp__{tools.MCP_SERVER}__")
        return names, sent and tools.MCP_INSTRUCTIONS + sent
    offered += map(tools.define, aliases_on(settings).values())
    return [each.name for each in offered], _sent(offered, "")


def _sent(offered: Sequence[tools.Definition], prefix: str) -> str:
    described = [
        {
            "name": prefix + each.name,
            "description": each.description,
            "input_schema": each.input_schema,
        }
        for each in offered
    ]
    return msgspec.json.encode(described).decode() if described else ""
