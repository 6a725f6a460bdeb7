"""What may be sent to which model provider."""

from typing import Any

from msgspec import Struct

from recalld_protocol.common import Classification, Params

# As a `provider`: the person at this machine, who may see everything.
USER = "user"


class Clearance(Struct, kw_only=True):
    local: bool
    allowed: list[Classification]


class GetClearance(Params[Clearance], kw_only=True):
    """What a provider may be sent. One that is unknown, or not named, counts as remote."""

    method = "privacy.clearance"
    screens_itself = True


class Checked(Struct, kw_only=True):
    """`payload` is what to send if it was `changed`, and else null."""

    changed: bool
    payload: Any = None


class Check(Params[Checked], kw_only=True):
    """The last check of a request to `provider`, of any shape. After an error, send nothing."""

    method = "privacy.check"
    screens_itself = True
    payload: Any
