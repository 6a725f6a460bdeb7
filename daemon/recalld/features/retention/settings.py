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
    """Whether a session is stored, if nothing else decides that."""
    automatic: bool = True
    """Whether live sessions are recorded. Imports and saved memories are stored either way."""
    require_extra_context: bool = False
    """Whether a flush waits until the session's extra context has been set."""
    subagents: bool = True
    """Whether subagents' sessions are recalled."""
