"""Putting back what the place has lost of this member's, and deleting what must not be there."""

from collections.abc import Collection, Iterable
from functools import partial

from recalld.features.sync.shelf import origin_of, page_name, page_of, pages_lacking, was_lost
from recalld.features.teams import queries
from recalld.features.teams.events import Marked, Refilled
from recalld.features.teams.keyring import Card, card_name
from recalld.features.teams.link import Link
from recalld.features.teams.pages import Body, Page


async def audit(link: Link, rung: int, *, interrupted: bool) -> None:
    """Compare the names in the place with those that should be there. It reads no object."""
    team = link.team
    origins = await link.read(partial(queries.origins, team=team.id))
    for other in origins.values():
        if other.id != team.origin:
            await _clear(link, other.id, ours=other.member == team.member)
    there = await _clear(link, team.origin, ours=True)
    bodies = await link.read(partial(queries.bodies_of, origin=team.origin))
    await _miss(link, [b.name for b in bodies if b.state == "held" and b.name not in there])
    await _put_cards(link)
    pages = origins[team.origin].pages if team.origin in origins else 0
    await _put_pages(link, lacking := pages_lacking(team.origin, pages, there))
    if rung < pages:
        await link.shelf.ring(pages)
    if was_lost(lacking, team.origin, pages, interrupted=interrupted):
        await link.emit(Refilled(team=team.id))


async def _clear(link: Link, origin: str, *, ours: bool) -> set[str]:
    """Deletes what a rollback has brought back. Returns the names that it has listed."""
    bodies = await link.read(partial(queries.bodies_of, origin=origin))
    spent = ("old", "erased") if ours else ("erased",)
    unwanted = {body.name for body in bodies if body.state in spent}
    written_here = origin in (link.team.origin, link.team.replaced)
    there = set(await link.shelf.names(origin)) if unwanted or written_here else set()
    if written_here:
        # An upload was cut short, and no purge would find these.
        uploads = {name for name in there if name.startswith(f"{origin}/b")}
        unwanted |= uploads - {body.name for body in bodies}
    await link.shelf.delete(unwanted & there)
    return there


async def _put_cards(link: Link) -> None:
    """The former keys' cards tell their holders to send nothing more."""
    keyring, origin = link.keyring, link.team.origin
    cards = dict.fromkeys(keyring.former, Card(team=link.team.id, replaced=True))
    for key, card in (cards | {keyring.key: keyring.card}).items():
        seal = keyring.seal(key)
        await link.shelf.put([(card_name(origin, seal), card)], seal)


async def check(link: Link, doubted: Collection[str]) -> None:
    """A teammate could not read these. They may only have been late in reaching them."""
    origin, shelf = link.team.origin, link.shelf
    own = sorted(name for name in doubted if origin_of(name) == origin)
    if not own:
        return
    seal = link.keyring.seal_for(origin)
    written = (await link.read(partial(queries.origins, team=link.team.id))).get(origin)
    first = min((page[1] for page in map(page_of, own) if page), default=None)
    # The pages that follow may have the same fault, such as a key that no longer counts.
    for number in range(first, written.pages + 1) if written and first else ():
        if isinstance(await shelf.read(page_name(origin, number), Page, seal), Exception):
            await _put_pages(link, [page_name(origin, number)])
    for name in own:
        held = await link.read(partial(queries.state_of, name=name)) == "held"
        if held and isinstance(await shelf.read(name, Body, seal), Exception):
            await _miss(link, [name])


async def delete_spent(link: Link) -> None:
    """This member's bodies that were erased or replaced, whichever machine wrote them."""
    team = link.team
    for state in ("doomed", "outdated"):
        bodies = await link.read(partial(queries.in_state, team=team.id, state=state))
        if names := [body.name for body in bodies if body.item.member == team.member]:
            await link.shelf.delete(names)
            event = Marked(
                team=team.id, bodies=names, state="erased" if state == "doomed" else "old"
            )
            await link.emit(event)


async def _put_pages(link: Link, names: Iterable[str]) -> None:
    for origin, number in filter(None, map(page_of, names)):
        if page := await link.read(partial(queries.own_page, origin=origin, number=number)):
            await link.shelf.put([(page_name(origin, number), page)])


async def _miss(link: Link, names: list[str]) -> None:
    if names:
        await link.emit(Marked(team=link.team.id, bodies=names, state="missing"))
