from recalld.core.config import Section
from recalld.features.sessions.filters import Policy
from recalld_protocol import overrides


class RetentionSettings(Section, Policy, omit_defaults=False, frozen=True):  # type: ignore[misc]
    """A policy, and the choices that come before any filter."""

    table = "retention"
    fails_closed = True
    per_project = True
    aliases = {overrides.RETAIN: "default"}

    default: bool = True
    automatic: bool = True
    require_extra_context: bool = False
    subagents: bool = True
