"""What a purge reaches, and holding it to what its preview named. Pure."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec

from recalld.core.store.erasure import Erasure
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld_protocol.errors import Refusal
from recalld_protocol.purge import Affected

_NAMED = (MEMORIES, SESSIONS, ALTERED_MEMORIES, ALTERED_SESSIONS)
_LISTED_MAX = 100


def affected(erasure: Erasure) -> Affected:
    return Affected(**{kind: tuple(sorted(erasure[kind])[:_LISTED_MAX]) for kind in _NAMED})


def of(erasure: Erasure, files: Sequence[str]) -> str:
    named = _digest(erasure[kind] for kind in _NAMED)
    return f"{named}-{_digest((erasure[ENTRIES], erasure[ALTERED_ENTRIES], files))}"


def check(expected: str, found: str, *, under_way: bool) -> None:
    """Once a purge is `under_way` its sessions may grow, or one in use could never be purged."""
    if found != expected and not (under_way and found.split("-")[0] == expected.split("-")[0]):
        message = "What this would erase has changed since the preview, so nothing was erased."
        raise Refusal("conflict", message, "Look at the preview again.")


def _digest(groups: Iterable[Iterable[str]]) -> str:
    return hashlib.sha256(msgspec.json.encode(list(map(sorted, groups)))).hexdigest()[:16]
