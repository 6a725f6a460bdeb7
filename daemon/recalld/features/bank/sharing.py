"""What is shared, what it is called in the bank, and when to try again. Pure."""

import hashlib
from contextlib import suppress

import msgspec

from recalld.core.config import Settings
from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.privacy.settings import PrivacySettings
from recalld.features.bank.settings import PROVIDER, BankSettings
from recalld.features.sessions import description
from recalld.features.sessions.events import Described
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

ATTEMPTS_MAX = 5
BACKOFF_SECONDS_MAX = 600


def memory_item(id: str) -> str:
    return f"memory:{id}"


def session_item(id: str) -> str:
    return f"session:{id}"


def document_id(store: str, item: str) -> str:
    """A session's id can be any text, and this goes into a URL."""
    return f"recalld-{store}-{hashlib.sha256(item.encode()).hexdigest()[:24]}"


def is_shared(memory: Memory) -> bool:
    """Rules and pins are orders to this user's agents, and mean nothing to another's."""
    lasting = memory.scope in ("global", "project")
    return memory.kind == "fact" and memory.status == "active" and lasting and not memory.author


def is_kept_back(about: Described) -> bool:
    return about.excluded or about.retained is False or bool(about.author)


def shown_of(about: Described) -> tuple[object, ...]:
    """All of a session's description that its document depends on."""
    tags = (*about.tags, *description.all_automatic_tags(about))
    return is_kept_back(about), about.name, about.extra_context, about.local_name, tags


def clearance(settings: Settings) -> Audience | None:
    """None if the bank may have nothing at all."""
    with suppress(Refusal):
        return audience.of(settings, PROVIDER)
    return None


def terms(settings: Settings, store: str) -> str:
    cleared = clearance(settings)
    deciding = (
        store,
        cleared and (sorted(cleared.allowed), cleared.floor),
        settings[PrivacySettings].redact_patterns,
        settings[BankSettings].projects,
    )
    # Short, because a pattern may spell out a secret.
    return hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()[:8]


def backoff(first_seconds: float, failures: int) -> float:
    """The wait after this many failures in a row."""
    return min(
        first_seconds * 3.0 ** min(failures - 1, 20), max(BACKOFF_SECONDS_MAX, first_seconds)
    )
