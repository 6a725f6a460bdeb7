"""The pi extension's settings. It reads them with `config.get`."""

from typing import Annotated, Literal

from msgspec import Meta

from recalld.core.config import Section
from recalld_protocol.migration import OldTool


class PiSettings(Section):
    table = "pi"
    per_project = True
    enabled: bool = True
    debug: bool = False
    role: Literal["user", "assistant"] = "user"
    display: bool = False
    persist: bool = True
    status_healthy: str = "memory ✓"
    status_unhealthy: str = "memory ✗"
    timeout_ms: Annotated[int, Meta(ge=100, le=60_000)] = 2000
    planner: Literal["off", "observer", "managed"] = "observer"
    # Who writes the summary when pi compacts. With auto, recalld in managed mode.
    compaction: Literal["auto", "recalld", "pi"] = "auto"
    jobs: bool = True
    old_tools: tuple[OldTool, ...] = ()
