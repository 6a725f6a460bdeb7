"""Live agents: what they report, what they are told, and what they have claimed."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Count, Empty, FilePath, Name, Overrides, Params, Time, Write

Occasion = Literal[
    "start", "resume", "compacted", "prompt", "tool", "activity", "subagent", "result"
]
Subject = Annotated[str, Meta(min_length=1, max_length=limits.PATH_CHARS_MAX)]


class Briefing(Struct, kw_only=True):
    """`standing` and `text` are for the model, and may be empty. `warnings` are for the user.

    `standing` (guidance, rules and pins) holds until the next compaction, so it suits a system
    prompt. `text` belongs to this moment of the conversation.
    """

    standing: str = ""
    text: str = ""
    tokens: int = 0
    warnings: list[str] = []


class Report(Write[Briefing], kw_only=True):
    """Say that an agent is at work, and get what it should be told now.

    `start` gives the standing text, the other agents and any unfinished work in this worktree;
    `resume` all but that work; `compacted` the standing text and the session's own brief;
    `prompt` changed rules and automatic recall; `tool` a warning about claimed files;
    `result` follows a tool call, with its `output` and whether it `failed`, and gives precedents;
    `subagent` the rules and pins. With the id of a `subagent`, what is given counts as given to it.
    The daemon follows `transcript`. Unless this connection has opened the session, it is held
    until the harness's process ends or, if that cannot be found, it falls silent.
    `max_bytes` bounds both texts together, as JSON strings. A host
    that plans its context gets recall from the plan, and sets `recall` to false.
    """

    method = "agent.report"
    screens_itself = True
    session: Name
    harness: Name
    occasion: Occasion = "activity"
    cwd: FilePath | None = None
    transcript: FilePath | None = None
    subagent_transcript: FilePath | None = None
    overrides: Overrides | None = None
    prompt: Annotated[str, Meta(max_length=limits.PROMPT_CHARS_MAX)] = ""
    tool: Name | None = None
    arguments: Any = None
    recall: bool = True
    subagent: Name | None = None
    output: Annotated[str, Meta(max_length=limits.TOOL_OUTPUT_CHARS_MAX)] = ""
    failed: bool | None = None
    max_bytes: Annotated[int, Meta(ge=2000, le=limits.FRAME_BYTES_MAX)] = 32_000

    def outlives_connection(self) -> bool:
        return False


class Brief(Struct, kw_only=True):
    """Without a `session` there is nothing to hand off, and `text` is empty."""

    session: str | None = None
    text: str = ""


class Handoff(Params[Brief], kw_only=True):
    """The brief of `session`, or of the work left unfinished in the worktree at `cwd`."""

    method = "agent.handoff"
    session: Name | None = None
    cwd: FilePath | None = None


class Claim(Struct, kw_only=True):
    """A file's `subject` is its path within the project. `token` is that of the claim's lease."""

    kind: Literal["file", "task"]
    subject: str
    session: str
    token: int
    since: Time


class Agent(Struct, kw_only=True):
    """`own` marks the agent whose process the caller descends from. `doing` is its last request.

    `title` is as in `session.list`.
    """

    session: str
    harness: str
    name: str | None
    project: str | None
    cwd: str | None
    branch: str | None
    doing: str | None
    updated_at: Time | None
    own: bool
    claims: list[Claim]
    title: str | None = None


class Agents(Struct):
    agents: list[Agent]


class List(Params[Agents], kw_only=True):
    """The sessions that are held now; with `session` or `cwd`, those of that project."""

    method = "agent.list"
    session: Name | None = None
    cwd: FilePath | None = None


class AcquireClaim(Write[Claim], kw_only=True):
    """Claim a `file` or a `task` for as long as the session is held. Error `lease_held`.

    A relative path starts at the session's folder.
    """

    method = "claim.acquire"
    session: Name
    file: Subject | None = None
    task: Name | None = None


class ReleaseClaim(Write[Empty], kw_only=True):
    """Give up the claim on a `file` or a `task`; with neither, all of the session's."""

    method = "claim.release"
    session: Name
    file: Subject | None = None
    task: Name | None = None


class DayCost(Struct):
    """A day is a UTC day."""

    day: date
    sessions: int
    injections: int
    tokens: int


class SessionCost(Struct):
    session: str
    harness: str | None
    injections: int
    tokens: int


class CueCost(Struct):
    """What the injections with one `occasion` came to on one day."""

    day: date
    occasion: str
    injections: int
    tokens: int


class Cost(Struct):
    """`days` come oldest first, and `sessions` costliest first."""

    days: list[DayCost]
    sessions: list[SessionCost]
    cues: list[CueCost] = []


class GetCost(Params[Cost], kw_only=True):
    """The tokens that agents were given unasked in the last `days`. `limit` is for sessions."""

    method = "agent.cost"
    days: Annotated[int, Meta(ge=1, le=3660)] = 7
    limit: Annotated[int, Meta(ge=1, le=limits.PAGE_ITEMS_MAX)] = 10


class HarnessCapture(Struct, kw_only=True):
    """When a session of the harness last began to report, and when an entry was last stored."""

    harness: str
    reported_at: Time | None
    captured_at: Time | None


class Stall(Struct, kw_only=True):
    """A followed transcript that is not being recorded, and its last good capture."""

    path: str
    harness: str
    cause: str
    hint: str
    backlog_bytes: Count
    backlog_lines: Count
    captured_at: Time | None


class Capture(Struct):
    harnesses: list[HarnessCapture]
    stalls: list[Stall]


class GetCapture(Params[Capture]):
    """Read what the followed transcripts have gained, and say whether recording works."""

    method = "capture.status"
