"""Moving in from pi-memoria, epimetheus and DS4."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Name, Params, Write

OldTool = Literal["memoria", "hindsight", "ds4"]


class Left(Struct):
    """Something that was not carried over. It `failed` if it should have been."""

    where: str
    cause: str
    failed: bool = False


class Tally(Struct, kw_only=True):
    """`known` ones were there already, or have been changed or removed here since."""

    new: int = 0
    updated: int = 0
    known: int = 0


class Carried(Struct, kw_only=True):
    tallies: dict[Literal["rules", "facts", "pins", "synonyms"], Tally] = {}
    left: list[Left] = []


class Carry(Write[Carried], kw_only=True):
    """Copy the old tools' memories. Repeatable.

    `memoria` is that tool's folder, and `epimetheus` has those that may hold a queue. DS4's are
    in pi's `sessions`, less what its database `ds4` excludes.
    Import the `sessions` first. The sources are only read.
    """

    method = "migration.carry"
    stores_text = True
    memoria: FilePath | None = None
    epimetheus: Annotated[list[FilePath], Meta(max_length=limits.IMPORT_PATHS_MAX)] = []
    ds4: FilePath | None = None
    sessions: Annotated[list[FilePath], Meta(max_length=limits.IMPORT_PATHS_MAX)] = []
    preview: bool = False


class Mistakes(Struct):
    mistakes: dict[str, str]


class CheckSettings(Params[Mistakes], kw_only=True):
    """What would be wrong with each of these values, named TABLE.KEY, in the user's file or a
    `project`'s. It changes nothing.
    """

    method = "migration.check"
    settings: Annotated[dict[Name, Any], Meta(max_length=limits.SETTINGS_MAX)]
    project: bool = False
