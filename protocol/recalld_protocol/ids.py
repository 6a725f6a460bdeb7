"""Turning what a person or a model typed into a full id. All other methods take exact ids."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import Name, Params

Named = Literal["session", "memory"]


class Resolved(Struct, kw_only=True):
    """For a handle, `id` is a session's and `handle` names the entry in it.

    If nothing matches, `id` is as it was given, and `kind` is null.
    """

    id: str
    kind: Named | None = None
    handle: str | None = None


class Resolve(Params[Resolved], kw_only=True):
    """Find what an id, a unique prefix of one or an entry's handle names. An exact id wins.

    With `changing`, a prefix needs four characters. If it is shorter or ambiguous, the error is
    `not_found`, and `data.candidates` lists the first few.
    """

    method = "id.resolve"
    id: Name
    kind: Named | None = None
    changing: bool = False
