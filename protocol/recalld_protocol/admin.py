"""Methods about the daemon itself and its log."""

from typing import Any, Literal

from msgspec import Struct

from recalld_protocol.bank import Outbox
from recalld_protocol.common import Count, FilePath, Name, Params, Positive, Time

SemanticState = Literal["ready", "loading", "unavailable", "off"]


class Rebuild(Struct, kw_only=True):
    """How far the read model is rebuilt. `done` runs from 0 to 1."""

    done: float
    seconds_left: int | None = None

    def in_words(self) -> str:
        done = f"{int(self.done * 100)}% done"
        if self.seconds_left is None:
            return done
        if self.seconds_left < 90:
            return f"{done}, about {self.seconds_left} s left"
        return f"{done}, about {round(self.seconds_left / 60)} minutes left"


class Health(Struct, kw_only=True):
    version: str
    pid: int
    store: str
    epoch: str
    seq: int
    started_at: Time
    connections: int
    backlog: int
    warnings: list[str]
    memories: int = 0
    sessions: int = 0
    entries: int = 0
    pending_entries: int = 0
    paused: bool = False
    leases: int = 0
    semantic: SemanticState = "off"
    embedded: int = 0
    to_embed: int = 0
    embedding_seconds: int | None = None
    token_counts: Literal["exact", "estimated", "loading"] = "estimated"
    write_failure: str | None = None
    bank: Outbox | None = None
    space: str | None = None
    teams: int = 0
    rebuild: Rebuild | None = None


class Status(Params[Health]):
    """The daemon's state. `backlog` is the background work left, 0 when settled.

    It counts only work on this machine. What waits for the shared bank is under `bank`.
    `embedding_seconds` is how long the passages `to_embed` will take at the pace so far.
    `space` is the place that this store syncs through, and `teams` counts those that it is in.
    During a `rebuild` nothing is counted, and most other methods wait for its end.
    """

    method = "status"


class Greeting(Struct):
    version: str
    methods: list[str]


class Hello(Params[Greeting]):
    """The daemon's version and methods. No client has to ask."""

    method = "hello"


class Cancellation(Struct):
    cancelled: bool


class Cancel(Params[Cancellation], kw_only=True):
    """End a request or subscription of this connection. A write that has begun finishes."""

    method = "cancel"
    id: int | str


class Setting(Struct):
    key: str
    value: Any
    origin: Literal["default", "file", "project", "environment", "launch"]


class Configuration(Struct):
    path: str
    settings: list[Setting]
    warnings: list[str]
    rebuild: Rebuild | None = None


class GetConfig(Params[Configuration], kw_only=True):
    """The settings in force, with secrets masked; with `session` or `cwd`, those there.

    `rebuild` is as in `status`, for a host that must know before it opens a session.
    """

    method = "config.get"
    session: Name | None = None
    cwd: FilePath | None = None


class ReloadConfig(Params[Configuration]):
    """Read the configuration again, as SIGHUP does."""

    method = "config.reload"


class Commit(Struct, kw_only=True):
    """One line of the log, with its blobs filled in. A clean stop is a commit of no events."""

    seq: int
    epoch: str
    at: Time
    actor: str
    events: list[dict[str, Any]]


class Commits(Struct):
    commits: list[Commit]
    seq: int


class ReadLog(Params[Commits], kw_only=True):
    """The commits that follow `after`, oldest first. `seq` is the newest in the log."""

    method = "log.read"
    after: Count = 0
    limit: Positive = 100


class Subscription(Struct):
    after: int
    epoch: str


class Subscribe(Params[Subscription], kw_only=True):
    """Reply, then send every commit that follows `after` (default: now) as a notification."""

    method = "subscribe"
    after: Count | None = None
    epoch: Name | None = None

    def waits(self) -> bool:
        return True


class CommitNotice(Struct):
    """The notification `commit`. `request` is the id of the `subscribe` request."""

    request: int | str
    commit: Commit
