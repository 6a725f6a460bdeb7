"""What the members of a project's team share."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol.common import Count, FilePath, Name, Note, Params, Time, Write
from recalld_protocol.memory import Added, Memory
from recalld_protocol.sync import WAIT_MS_MAX, SpaceKey, SpaceStatus


class OfferedRule(Struct, kw_only=True):
    """A teammate's rule or pin, which has no effect yet. Each new text of it has another `id`.

    `memory` has the text and its `author`. `replaces` is its earlier text, if that is in force.
    """

    id: str
    memory: Memory
    replaces: Memory | None = None


class Team(SpaceStatus, kw_only=True):
    """Each of its `machines` has a `member`, and their `unconfirmed` erasures are this store's.

    `project` is the project's name, and `root` its folder. `shared` counts the memories and
    sessions that this store has put into the space. `offers` await a decision, and are left out for
    a model.
    """

    project: str
    root: str
    shares_episodes: bool
    shared: int
    offers: list[OfferedRule]


class Teams(Struct):
    teams: list[Team]


class Conclusion(Struct, frozen=True):
    """All that goes of one exchange of an episode."""

    session: str
    at: Time
    request: str
    conclusion: str


class Conclusions(Struct):
    conclusions: list[Conclusion]
    next_offset: int | None


class Create(Write[SpaceKey], kw_only=True):
    """Make a space for the team of the project at `cwd`, or prepare its place again.

    Errors `conflict`, `unavailable`.
    """

    method = "team.create"
    cwd: FilePath
    place: Note


class Join(Write[Team], kw_only=True):
    """Join a team's space, or enter its new key.

    Errors `not_found`, `forbidden` for a wrong key, `conflict`, `unavailable`.
    """

    method = "team.join"
    cwd: FilePath
    place: Note
    key: Note


class Now(Write[Teams], kw_only=True):
    """Exchange with every team's space, and reply once that is applied."""

    method = "team.now"
    wait_ms: Annotated[int, Meta(ge=0, le=WAIT_MS_MAX)] = WAIT_MS_MAX

    def waits(self) -> bool:
        return True


class Status(Params[Teams]):
    """What is known of the teams that this store is in. It makes no request to a place."""

    method = "team.status"


class Share(Write[Team], kw_only=True):
    """Put a memory into its project's team space, or with `undo` erase it there.

    For a memory that has no project, `cwd` chooses the team. Errors `not_found`, `privacy`.
    """

    method = "team.share"
    id: Name
    cwd: FilePath | None = None
    undo: bool = False


class Preview(Params[Conclusions], kw_only=True):
    """What sharing the project's episodes sends, oldest session first."""

    method = "team.preview"
    cwd: FilePath
    offset: Count = 0


class ShareEpisodes(Write[Team], kw_only=True):
    """Share the requests and conclusions of the project's episodes, past and future.

    With `undo`, stop, and erase those that were shared.
    """

    method = "team.share_episodes"
    cwd: FilePath
    undo: bool = False


class Accept(Write[Added], kw_only=True):
    """Put an offer into force. Errors `not_found`, also once its text has changed; `rules_full`."""

    method = "team.accept"
    id: Name


class Decline(Write[Team], kw_only=True):
    """Drop an offer. Its next text is offered again. Error `not_found`."""

    method = "team.decline"
    id: Name


class Remove(Write[SpaceKey], kw_only=True):
    """Shut out a member, given by name, or one machine, given by id. Replies with the new key."""

    method = "team.remove"
    cwd: FilePath
    member: Name


class Leave(Write[Teams], kw_only=True):
    """Stop exchanging with a team, and remove its key. The store keeps what it has."""

    method = "team.leave"
    cwd: FilePath
