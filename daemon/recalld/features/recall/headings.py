"""A hit as a dated, attributed item of the fenced block. Pure."""

from recalld.core.text import fence
from recalld.features.sessions.events import TEAM_HARNESS
from recalld_protocol.bank import is_remote
from recalld_protocol.entries import Hit


def quoted(hit: Hit, after: Hit | None = None) -> str:
    """`after` an item on the same request, it does not repeat the request, the note or the day."""
    speaker = f"{hit.author} ({hit.role})" if hit.author else str(hit.role)
    if hit.harness == TEAM_HARNESS:
        speaker = f"{hit.role}, shared by {hit.author}"
    when = f"{hit.at:%Y-%m-%d %H:%M}Z"
    if is_remote(hit):
        about = [when, f"{speaker if hit.role else hit.kind} {hit.id}"]
        about += [f"project {hit.project}"] if hit.project else []
    elif hit.kind == "entry":
        # The handle leads to the session, its branch and the time of day, at a fifth of their cost.
        day = "" if after and after.at.date() == hit.at.date() else f"{hit.at:%Y-%m-%d} "
        about = [f"{day}{speaker}, handle {hit.handle}"]
    else:
        about = [when, f"{hit.kind} {hit.id}"]
        about += [f"shared by {hit.author}"] if hit.author else []
        about += [f"support {hit.support}"] if hit.support else []
    about += [f"note: {hit.context}"] if hit.context and not after else []
    about += hit.labels
    about += [f"asked: {hit.request}"] if hit.request and not after else []
    return fence.item(" | ".join(about), hit.text)
