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
    target: Share = 0.7
    soft: Share = 0.8
    hard: Share = 0.9
    output_reserve: Count | None = None
    pins_tokens: Count | None = None
    memory_tokens: Count | None = None
    recent_tokens: Count | None = None
    history_tokens: Count | None = None
    code_tokens: Count | None = None
    summaries_tokens: Count | None = None
    artifact_chars: Annotated[int, Meta(ge=1000)] = 12_000
    calibrate: bool = True
    models: dict[str, ModelOverrides] = {}
