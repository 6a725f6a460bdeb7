"""The contract between the daemon and the adapter that joins a runtime to it."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Classification, Name, Params, Positive
from recalld_protocol.context import Model

# It changes only when an adapter that kept the old one would now be wrong.
CONTRACT = 1
# Each is versioned apart from the contract and from the others.
CAPABILITIES = {"continuation": 1, "kv_reuse": 1}


class Permit(Struct, kw_only=True):
    """`reason` says why a capability is not `enabled`."""

    enabled: bool
    reason: str | None = None


class AdapterTerms(Struct, kw_only=True):
    """What an adapter may do in one model call.

    A handle is void after `max_age_ms`, or once `policy` changes. `instance` changes when the
    daemon restarts, and the adapter then appends its entries again.
    """

    instance: str
    policy: str
    allowed: list[Classification]
    capabilities: dict[str, Permit]
    max_age_ms: int
    retry: bool


class Negotiate(Params[AdapterTerms], kw_only=True):
    """Ask before each model call. `capabilities` has the version of each that is implemented.

    Error `conflict` for another `contract`, and `privacy` if the model may be sent nothing.
    """

    method = "adapter.negotiate"
    contract: Positive
    session: Name
    model: Model
    capabilities: Annotated[dict[Name, Positive], Meta(max_length=limits.CHOICES_MAX)] = {}
