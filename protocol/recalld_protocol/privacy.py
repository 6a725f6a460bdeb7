"""What may be sent to which model provider."""

from typing import Any

from msgspec import Struct

from recalld_protocol.common import Classification, Name, Params

# As a `provider`: the person at this machine, who may see everything.
USER = "user"


class Clearance(Struct, kw_only=True):
    local: bool
    allowed: list[Classification]


class GetClearance(Params[Clearance], kw_only=True):
    """What a provider may be sent. One that is unknown, or not named, counts as remote."""

    method = "privacy.clearance"
    provider: Name | None = None


class Checked(Struct, kw_only=True):
    """`payload` is null if nothing had to be `withheld`: send the original."""

    withheld: int
    payload: Any = None


class Check(Params[Checked], kw_only=True):
    """The last check of a request to a provider, of any JSON shape. After an error, send nothing."""

    method = "privacy.check"
    provider: Name
    payload: Any
    session: Name | None = None
