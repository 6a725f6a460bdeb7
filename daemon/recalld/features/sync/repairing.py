"""Putting back what the place has lost. Absence deletes nothing.

Pages are logged, and are put again as they were. A body is not kept, so what it held is sent anew,
by any machine that has it.
"""

from collections.abc import Collection
from functools import partial
from itertools import count

from recalld.core.store.store import Store
from recalld.features.sync import queries
from recalld.features.sync.events import Marked, Refilled
from recalld.features.sync.queries import Origin
from recalld.features.sync.receiving import ACTOR
from recalld.features.sync.shelf import Shelf, page_name, page_of, pages_lacking, was_lost


async def audit(store: Store, shelf: Shelf, bells: dict[str, int], *, interrupted: bool) -> None:
    """Compare the names in the place with those that should be there. It reads no object."""
    origins = await store.read(queries.origins, background=True)
    own = shelf.seal.origin
    origins.setdefault(own, Origin(own))
    for origin in origins.values():
        there, rung = set(await shelf.names(origin.id)), bells.get(origin.id, 0)
        bodies = await store.read(partial(queries.bodies_of, origin=origin.id), background=True)
        if origin.id == own:
            lacking = pages_lacking(own, origin.pages, there)
            await _put_pages(store, shelf, lacking)
            if was_lost(lacking, own, origin.pages, interrupted=interrupted):
                await store.maintain(lambda tx: tx.emit(Refilled()), actor=ACTOR)
            reachable = origin.pages
        else:
            gap = next(n for n in count(1) if page_name(origin.id, n) not in there)
            reachable = min(rung, gap - 1)
        held = (body for body in bodies if body.state == "held" and not body.doom)
        await _miss(store, [b.name for b in held if b.name not in there or b.page > reachable])
        unwanted = {body.name for body in bodies if body.doom > 1} & there
        if origin.id == own or (origin.forgotten and rung <= origin.pages):
            # An upload was cut short, and no purge would find these.
            unwanted |= {name for name in there if not page_of(name)} - {b.name for b in bodies}
        await shelf.delete(unwanted)
        if origin.id == own and rung < origin.pages:
            await shelf.ring(origin.pages)


async def check(store: Store, shelf: Shelf, doubted: Collection[str]) -> None:
    """Another machine could not read these. They may only have been late in reaching it."""
    pages, missing = [], []
    for name in sorted(doubted):
        if page := page_of(name):
            if page[0] == shelf.seal.origin and isinstance(await shelf.page(*page), Exception):
                pages.append(name)
        elif await store.read(partial(queries.is_held, name=name)):
            missing += [name] * isinstance(await shelf.item(name), Exception)
    await _put_pages(store, shelf, pages)
    await _miss(store, missing)


async def delete_doomed(store: Store, shelf: Shelf) -> None:
    if names := await store.read(queries.undeleted, background=True):
        await shelf.delete(names)
        await store.maintain(lambda tx: tx.emit(Marked(bodies=names, state="deleted")), actor=ACTOR)


async def _put_pages(store: Store, shelf: Shelf, names: list[str]) -> None:
    for origin, number in filter(None, map(page_of, names)):
        if page := await store.read(partial(queries.own_page, origin=origin, number=number)):
            await shelf.put([(page_name(origin, number), page)])


async def _miss(store: Store, names: list[str]) -> None:
    if names:
        await store.maintain(lambda tx: tx.emit(Marked(bodies=names, state="missing")), actor=ACTOR)
