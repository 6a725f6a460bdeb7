"""The Hindsight bank that several machines or a team share."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol.common import FilePath, Name, Params, Time, Write
from recalld_protocol.entries import Hit

# The id of a hit from the bank starts with this.
ID_PREFIX = "bank:"
WAIT_MS_MAX = 600_000

Milliseconds = Annotated[int, Meta(ge=0, le=WAIT_MS_MAX)]
# What came of asking the bank during a recall. After a miss it is `resting` for a while.
Reply = Literal["answered", "late", "failed", "resting"]


def is_remote(hit: Hit) -> bool:
    return (hit.id or "").startswith(ID_PREFIX)


class Failure(Struct, kw_only=True):
    """`item` is `memory:ID` or `session:ID`. Without `retry_at`, it waits for `bank.sync`."""

    item: str
    cause: str
    attempts: int
    retry_at: Time | None


class Outbox(Struct, kw_only=True):
    """The bank has finished with every change up to the commit `position`.

    `backlog` counts the memories and sessions that changed since. Of these the bank is
    `processing` some, some were purged and are yet to be erased there, and `failed` ones were
    given up. `problem` says why nothing can be sent at present.
    """

    address: str
    position: int
    backlog: int
    processing: int
    to_erase: int
    failed: int
    documents: int
    failures: list[Failure]
    problem: str | None = None
    retry_at: Time | None = None


class Status(Params[Outbox], kw_only=True):
    """The outbox. Only with `probe` is the bank itself asked. Error `not_found` without a bank."""

    method = "bank.status"
    probe: bool = False


class Sync(Params[Outbox], kw_only=True):
    """Try again now, what failed too, and wait up to `wait_ms` for the backlog to clear.

    The wait ends early if the bank cannot be reached, or only failed items are left.
    """

    method = "bank.sync"
    wait_ms: Milliseconds = 60_000

    def waits(self) -> bool:
        return True


class Queued(Struct, kw_only=True):
    """Privacy and `bank.projects` are applied as each is sent, and may keep some back."""

    memories: int
    sessions: int


class Send(Write[Queued], kw_only=True):
    """Queue the facts and flushed sessions that the bank has no copy of.

    `cwd` narrows it to a project, and `session` to one session with the facts saved in it.
    With `again`, those that were delivered are sent too.
    """

    method = "bank.send"
    cwd: FilePath | None = None
    session: Name | None = None
    again: bool = False
    preview: bool = False
