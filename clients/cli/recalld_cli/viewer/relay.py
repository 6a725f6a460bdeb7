"""The page's calls to the daemon."""

from typing import Any

import msgspec
from msgspec.structs import replace

from recalld_client.blocking import Client
from recalld_protocol import (
    admin,
    agents,
    context,
    leases,
    memory,
    observations,
    privacy,
    projects,
    purge,
    ranking,
    recall,
    sessions,
    wire,
)
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal

# No more than the page needs: nothing here reads a file of the caller's choice or runs a model.
_EXPOSED: list[type[Params[Any]]] = [
    admin.Status,
    agents.GetCapture,
    agents.List,
    context.GetManifest,
    context.ListManifests,
    leases.List,
    memory.Add,
    memory.Delete,
    memory.Edit,
    memory.History,
    memory.Search,
    memory.Standing,
    memory.Undo,
    observations.GetObservation,
    observations.ListObservations,
    projects.List,
    purge.Purge,
    ranking.Feedback,
    recall.ListInjections,
    recall.Recall,
    sessions.Flush,
    sessions.List,
    sessions.Read,
    sessions.Search,
]
_DECODERS = {params.method: msgspec.json.Decoder(params) for params in _EXPOSED}


def call(method: str, body: bytes) -> Any:
    """Each call has its own connection, so that none waits for another, or for a restart."""
    if method not in _DECODERS:
        message = f"The viewer does not offer {method[:80]!r}."
        raise Refusal("unknown_method", message, "Use the `recall` command.")
    try:
        params = wire.decode_json(_DECODERS[method], body)
    except ValueError as error:
        raise Refusal("invalid_params", f"{error}.", "Correct it and try again.") from error
    except RecursionError:
        raise wire.too_deep() from None
    with Client(autostart=False) as client:
        return client.call(replace(params, provider=privacy.USER))
