"""Questions that are answered from a list and not by ranking, such as "what did I do today?"."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from recalld.core.server.calls import Call
from recalld.features.recall.events import Given
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.settings import EFFORTS
from recalld_protocol import recall, times
from recalld_protocol.entries import Hit

# It gets the request with a `limit`, and with the query's time as `after` and `before`. It
# returns None unless the query is of its kind.
Answerer = Callable[[Call, recall.Recall], Awaitable[list[Hit] | None]]


async def answered(
    answerers: Sequence[Answerer], call: Call, params: recall.Recall
) -> tuple[list[Hit], recall.Recall]:
    """The hits, or else the request to search for. Its time then binds, as it was meant to."""
    filtered = params.tags or params.tag_groups or params.as_of
    if params.auto or filtered or "entry" not in (params.kinds or recall.USUAL_KINDS):
        return [], params
    asked = replace(params, limit=params.limit or EFFORTS[params.budget or "mid"].hits)
    if period := times.find(params.query, datetime.now(UTC).astimezone().date()):
        start, end = period.windows[0]
        after, before = max(params.after or start, start), min(params.before or end, end)
        asked = replace(asked, query=period.rest, after=after, before=before)
    for answerer in answerers:
        if (hits := await answerer(call, asked)) is not None:
            return hits, replace(params, after=asked.after, before=asked.before)
    return [], params


def in_order(hits: Sequence[Hit]) -> list[Ranked]:
    return [Ranked(hit, Given(), float(len(hits) - at)) for at, hit in enumerate(hits)]
