"""Taking in what teammates wrote: all their pages, then the erasures, then the bodies."""

from collections.abc import Awaitable, Callable, Container, Sequence
from functools import partial

import apsw
import trio
from msgspec.structs import replace

from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Misfit
from recalld.core.store.writer import Transaction
from recalld.features.sync import sealing
from recalld.features.sync.sealing import Unreadable
from recalld.features.sync.shelf import page_name
from recalld.features.teams import erasing, incoming, queries
from recalld.features.teams.events import Marked, PageRead
from recalld.features.teams.link import Link
from recalld.features.teams.pages import Body, Page, SharedMemory, SharedSession
from recalld.features.teams.queries import Announced
from recalld_protocol.errors import Refusal

_PAGES_PER_COMMIT = 100
_BODIES_PER_COMMIT = 20

Purge = Callable[[Callable[[apsw.Connection], Erasure]], Awaitable[None]]


class Receiver:
    """`faults` has the objects that could not be applied, and `doubted` those that others lack."""

    def __init__(self, link: Link, skipped: Container[str]) -> None:
        self._skipped = skipped
        self._link = link
        self.faults: dict[str, Exception] = {}
        self.doubted: set[str] = set()

    async def read_pages(self, origin: str, read: int, rung: int) -> None:
        """In order, up to the first that cannot be read."""
        link, batch = self._link, list[PageRead]()
        for number in range(read + 1, min(rung, link.keyring.card.closed.get(origin, rung)) + 1):
            name = page_name(origin, number)
            if name in self._skipped:
                break
            page = await link.shelf.read(name, Page, link.keyring.seal_for(origin))
            if isinstance(event := self._as_logged(origin, number, page), Exception):
                self.faults[name] = event
                break
            self.doubted.update(page.unreadable)
            batch.append(event)
            if len(batch) >= _PAGES_PER_COMMIT:
                await link.emit(*batch)
                batch = []
        await link.emit(*batch)

    def _as_logged(self, origin: str, number: int, page: Page | Exception) -> PageRead | Exception:
        """Without what it says to the other members, which would grow with their number."""
        team = self._link.team
        if isinstance(page, Exception):
            return page
        try:
            member = sealing.vouched_by(page.voucher, origin)
        except Unreadable as fault:
            return fault
        read = {id: pages for id, pages in page.read.items() if id == team.origin}
        page = replace(page, voucher=b"", read=read, unreadable=[])
        return PageRead(team=team.id, origin=origin, member=member, number=number, page=page)

    async def erase(self, purge: Purge) -> None:
        link, team = self._link, self._link.team
        doomed = await link.read(partial(queries.in_state, team=team.id, state="doomed"))
        if theirs := [body for body in doomed if body.item.member != team.member]:
            find = partial(erasing.of, doomed=theirs)
            if any((await link.read(find)).ids.values()):
                await purge(find)
            await link.emit(Marked(team=team.id, bodies=[b.name for b in theirs], state="erased"))

    async def read_bodies(self, redactor: Redactor) -> None:
        link, batch = self._link, list[tuple[Announced, Body]]()
        waiting = await link.read(partial(queries.in_state, team=link.team.id, state="waiting"))
        wanted = (body for body in waiting if body.name not in self._skipped)
        for body in sorted(wanted, key=lambda each: each.item.kind):
            found = await link.shelf.read(body.name, Body, link.keyring.seal_for(body.origin))
            if not isinstance(found, Exception):
                batch.append((body, await trio.to_thread.run_sync(redacted, found, redactor)))
            else:
                self.faults[body.name] = found
            if len(batch) >= _BODIES_PER_COMMIT:
                await self._apply(batch)
                batch = []
        if batch:
            await self._apply(batch)

    async def _apply(self, batch: Sequence[tuple[Announced, Body]]) -> None:
        """If one does not fit, the others are tried without it."""
        try:
            return await self._link.write(partial(self._decide, batch))
        except (Refusal, *Misfit.SYMPTOMS) as error:
            if isinstance(error, Refusal) and error.kind != "invalid_params":
                raise
            if len(batch) == 1:
                self.faults[batch[0][0].name] = Misfit(type(error).__name__)
                return None
        for each in batch:
            await self._apply([each])
        return None

    def _decide(self, batch: Sequence[tuple[Announced, Body]], tx: Transaction) -> None:
        team = queries.require(tx.db, self._link.team.id)
        origins = queries.origins(tx.db, team.id)
        for body, shared in batch:
            writer = origins[body.origin]
            author = incoming.name_of(writer, origins)
            if body.item.kind == "memory" and isinstance(shared, SharedMemory):
                incoming.take_memory(tx, team, body, shared, author)
            elif body.item.kind == "session" and isinstance(shared, SharedSession):
                incoming.take_session(tx, team, body, shared, author, writer.machine)
            else:
                raise TypeError("The body is not of the kind that was announced.")
        tx.emit(Marked(team=team.id, bodies=[body.name for body, _ in batch], state="held"))
