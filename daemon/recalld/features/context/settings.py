from typing import Annotated

from msgspec import Meta, Struct

from recalld.core.config import Section
from recalld_protocol.common import Count, Positive
from recalld_protocol.context import PlanMode

Share = Annotated[float, Meta(gt=0, le=1)]


class ModelOverrides(
    Struct, kw_only=True, frozen=True, forbid_unknown_fields=True, omit_defaults=True
):
    context_window: Positive | None = None
    output_reserve: Count | None = None
    target: Share | None = None
    soft: Share | None = None
    hard: Share | None = None
    pins_tokens: Count | None = None
    memory_tokens: Count | None = None
    recent_tokens: Count | None = None
    history_tokens: Count | None = None
    code_tokens: Count | None = None
    summaries_tokens: Count | None = None


class ContextSettings(Section):
    """What is None follows from the model's window."""

    table = "context"
    per_project = True

    mode: PlanMode = "managed"
    """The mode for a host that names none."""
    target: Share = 0.7
    """The share of the window that pins, summary and recent turns may fill."""
    soft: Share = 0.8
    """The share of the window up to which retrieved text is added."""
    hard: Share = 0.9
    """The share of the window that no plan exceeds."""
    output_reserve: Count | None = None
    """Tokens kept for the answer. Unset limits follow from the model's window."""
    pins_tokens: Count | None = None
    """The cap for rules and pins."""
    memory_tokens: Count | None = None
    """The cap for recalled memories."""
    recent_tokens: Count | None = None
    """The cap for recent turns."""
    history_tokens: Count | None = None
    """The cap for retrieved history."""
    code_tokens: Count | None = None
    """The cap for retrieved code."""
    summaries_tokens: Count | None = None
    """The cap for summaries."""
    artifact_chars: Annotated[int, Meta(ge=1000)] = 12_000
    """A longer tool result is sent as a reference."""
    calibrate: bool = True
    """Whether the provider's own token counts correct the limits."""
    models: dict[str, ModelOverrides] = {}
    """Other limits for the models that match a pattern."""
