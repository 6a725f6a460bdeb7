"""The page's calls to the daemon."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from recalld_cli.viewer import switches
from recalld_cli.viewer.reading import pages
from recalld_client.blocking import Client
from recalld_protocol import (
    admin,
    agents,
    context,
    leases,
    lessons,
    memory,
    observations,
    privacy,
    projects,
    purge,
    ranking,
    recall,
    sessions,
    sync,
    teams,
    tools,
    wire,
    worklog,
)
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal

# No more than the page needs: nothing here returns a file's text or runs a model.
_EXPOSED: list[type[Params[Any]]] = [
    admin.Status,
    agents.GetCapture,
    agents.GetCost,
    agents.List,
    context.GetManifest,
    context.ListManifests,
    leases.List,
    lessons.AcceptLesson,
    lessons.DismissLesson,
    lessons.ListLessons,
    memory.Add,
    memory.Delete,
    memory.Edit,
    memory.Get,
    memory.History,
    memory.Search,
    memory.Standing,
    memory.Undo,
    observations.DismissObservation,
    observations.GetObservation,
    observations.ListObservations,
    projects.List,
    purge.Purge,
    ranking.Feedback,
    ranking.ListVerdicts,
    recall.ListInjections,
    recall.Recall,
    sessions.Flush,
    sessions.List,
    sessions.Read,
    sessions.Search,
    sync.Now,
    sync.Status,
    teams.Accept,
    teams.Decline,
    teams.Now,
    teams.Status,
    tools.List,
    worklog.GetTimeline,
    worklog.Recap,
    worklog.Why,
]
# What the viewer answers itself.
_OWN: dict[type[Params[Any]], Callable[[Client, Any], Any]] = {
    pages.Read: pages.read,
    switches.List: switches.listed,
    switches.Set: switches.change,
}
_DECODERS = {params.method: msgspec.json.Decoder(params) for params in (*_EXPOSED, *_OWN)}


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
        if answer := _OWN.get(type(params)):
            return answer(client, params)
        return client.call(replace(params, provider=privacy.USER))
