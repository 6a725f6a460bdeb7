"""The pi extension's settings. It reads them with `config.get`."""

from typing import Annotated, Literal

from msgspec import Meta

from recalld.core.config import Section
from recalld_protocol.migration import OldTool


class PiSettings(Section):
    table = "pi"
    per_project = True
    enabled: bool = True
    """Off, the extension records nothing, offers nothing and sends no earlier notes."""
    debug: bool = False
    """Show each call to the daemon with its duration, and every blocked flush."""
    role: Literal["user", "assistant"] = "user"
    """The role of a note before a prompt."""
    display: bool = False
    """Show notes in the chat."""
    persist: bool = True
    """Save notes in the session file. Otherwise a resume drops them, and misses the cache once."""
    status_healthy: str = "memory ✓"
    """The footer's indicator. An empty one is hidden."""
    status_unhealthy: str = "memory ✗"
    """The indicator while memory is unavailable or the settings have a mistake."""
    timeout_ms: Annotated[int, Meta(ge=100, le=60_000)] = 2000
    """How long pi waits for a call: twice that for the first, and 15 times for tools and
    commands."""
    planner: Literal["off", "observer", "managed"] = "observer"
    """Whether plans are made, and whether they are sent."""
    compaction: Literal["auto", "recalld", "pi"] = "auto"
    """Who writes the summary when pi compacts. With `auto`, recalld does in managed mode."""
    jobs: bool = True
    """Run model jobs, if they are on, on pi's model."""
    old_tools: tuple[OldTool, ...] = ()
    """Also offer the tools' names of these earlier extensions."""
