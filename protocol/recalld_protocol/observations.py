"""What recalld has drawn from flushed sessions. `recall` finds these by their `kinds`."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import (
    Choices,
    Classification,
    Count,
    Empty,
    FilePath,
    Name,
    Params,
    Positive,
    Time,
    Write,
)

# What recurs; and what a model distilled, about the world or about the agent's own work.
DerivedKind = Literal["observation", "world", "experience"]
ID_PREFIX = "o_"


class Citation(Struct, kw_only=True):
    """`text` is the statement as this source words it. A distilled fact's may have none."""

    session: str
    entry: str
    at: Time
    text: str | None = None


class Earlier(Struct, kw_only=True, frozen=True):
    """A statement that was last made `at` that time, and then contradicted."""

    text: str
    at: Time


class Observation(Struct, kw_only=True):
    """`support` counts the entries that say it, of which `sources` has the latest.

    `tags` are those of its scope, and `model` is the one that worded it.
    """

    id: str
    kind: DerivedKind
    text: str
    at: Time
    support: int
    sources: list[Citation]
    earlier: list[Earlier]
    tags: list[str]
    classification: Classification
    model: str | None


class GetObservation(Params[Observation], kw_only=True):
    method = "observation.get"
    id: Name


class DismissObservation(Write[Empty], kw_only=True):
    """Hide it, and whatever says the same in its project later. Error `not_found`."""

    method = "observation.dismiss"
    id: Name


class Observations(Struct):
    observations: list[Observation]
    next_offset: int | None


class ListObservations(Params[Observations], kw_only=True):
    """Newest first; of every project, unless a session or a folder narrows it."""

    method = "observation.list"
    session: Name | None = None
    cwd: FilePath | None = None
    kinds: Choices[DerivedKind] | None = None
    limit: Positive = 20
    offset: Count = 0
