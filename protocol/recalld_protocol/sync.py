"""One memory on several machines."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol.common import Name, Note, Params, Time, Write

WAIT_MS_MAX = 3_600_000


class SyncProblem(Struct, frozen=True):
    """`waiting` and `clock` need no action at once. `place` stops every exchange."""

    kind: Literal["place", "key", "settings", "damaged", "newer", "waiting", "clock", "failed"]
    message: str
    remedy: str


class Machine(Struct, kw_only=True):
    """`written_at` is when it last wrote to the space, by its own clock.

    `behind` counts this machine's changes that it had not seen by then, and `waiting` its own
    that have yet to be applied here. It has yet to confirm the erasures in `unconfirmed`.
    In a team's space, `member` says whose it is.
    """

    id: str
    name: str
    own: bool
    written_at: Time
    behind: int
    waiting: int
    unconfirmed: list[str]
    member: str | None = None


class TextConflict(Struct):
    """Two machines changed a memory's text at once. This revision has the text that lost."""

    id: str
    revision: int


class Namesake(Struct):
    """Another machine's project, as MACHINE:PATH, and a folder here that may be the same one."""

    theirs: str
    ours: str


class SpaceStatus(Struct, kw_only=True):
    """Without a `place`, this store is in no space.

    `undeleted` counts the objects with erased text that are still in the place. `requests` and
    the bytes are counted from the daemon's start. `repaired_at` is when it last found the place
    emptied or rolled back.
    """

    place: str | None = None
    exchanged_at: Time | None = None
    repaired_at: Time | None = None
    machines: list[Machine] = []
    conflicts: list[TextConflict] = []
    unlinked: list[Namesake] = []
    undeleted: int = 0
    problems: list[SyncProblem] = []
    requests: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


class SpaceKey(Struct):
    key: str


class Create(Write[SpaceKey], kw_only=True):
    """Make a space. If this store's space is there already, prepare the place again.

    Errors `conflict`, `unavailable`.
    """

    method = "sync.create"
    place: Note


class Join(Write[SpaceStatus], kw_only=True):
    """Join a space. Errors `not_found`, `forbidden` for a wrong key, `conflict`, `unavailable`."""

    method = "sync.join"
    place: Note
    key: Note


class Now(Write[SpaceStatus], kw_only=True):
    """Exchange with the space, and reply once that is applied. See `problems` for a failure."""

    method = "sync.now"
    wait_ms: Annotated[int, Meta(ge=0, le=WAIT_MS_MAX)] = WAIT_MS_MAX

    def waits(self) -> bool:
        return True


class Status(Params[SpaceStatus]):
    """What is known of the space. It makes no request to the place."""

    method = "sync.status"


class Forget(Write[SpaceStatus], kw_only=True):
    """Stop waiting for a machine, given by name or id, until it writes again."""

    method = "sync.forget"
    machine: Name


class Leave(Write[SpaceStatus]):
    """Stop exchanging, and remove the key. The store and the place keep what they have."""

    method = "sync.leave"
