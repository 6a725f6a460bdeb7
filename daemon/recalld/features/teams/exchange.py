"""One exchange with a team's space. With no news on either side, it is one request."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

from recalld.core.store import sql
from recalld.features.sync.sealing import Seal
from recalld.features.sync.shelf import Cloned, Complaints, Shelf, origin_of, page_of
from recalld.features.teams import queries, repairing
from recalld.features.teams.keyring import Card, card_name
from recalld.features.teams.link import Link
from recalld.features.teams.queries import Origin
from recalld.features.teams.receiving import Purge, Receiver
from recalld.features.teams.sending import Publisher, Terms

# Every member reads every page, so a page that only says how far one has read must be rare.
_REPORT_MICROS = 3600 * 10**6


class Exchanger:
    """`replaced_by` is an origin that has moved on to a key that this store lacks."""

    def __init__(self, link: Link, purge: Purge) -> None:
        self.link = link
        self.bells: dict[str, int] = {}
        self.replaced_by: str | None = None
        self._purge = purge
        self._publisher = Publisher(link)
        self._complaints = Complaints()
        self._audit_due = False
        self._key_shown = False
        # Objects that nobody can write again. They are looked for only when the user asks.
        self._given_up: set[str] = set()
        self._doubted: set[str] = set()

    async def run(self, terms: Terms, *, asked: bool) -> dict[str, Exception]:
        """Returns the objects that could not be applied."""
        link, own, publisher = self.link, self.link.team.origin, self._publisher
        bells = self.bells = await link.shelf.bells()
        origins = await link.read(partial(queries.origins, team=link.team.id))
        read = {id: origin.pages for id, origin in origins.items()}
        if bells.get(own, 0) > read.get(own, 0):
            raise Cloned
        self._given_up = set() if asked else self._given_up
        receiver = Receiver(link, self._given_up)
        for origin, rung in sorted(bells.items()):
            await receiver.read_pages(origin, read.get(origin, 0), rung)
            self._doubted |= receiver.doubted
        if not self.replaced_by:
            unread = (origin_of(name) for name in receiver.faults if page_of(name))
            found = await cards(link.shelf, link.shelf.seal, unread)
            self.replaced_by = next((id for id, card in found.items() if card.replaced), None)
        await receiver.erase(self._purge)
        if not self.replaced_by:
            await receiver.read_bodies(terms.redactor)
        await publisher.withdraw()
        # Before anything is written, since a full place has room again afterwards.
        await repairing.delete_spent(link)
        self._audit_due |= publisher.unfinished or bells.get(own, 0) < read.get(own, 0)
        if self._audit_due:
            await repairing.audit(link, bells.get(own, 0), interrupted=publisher.unfinished)
            self._audit_due = publisher.unfinished = False
        await repairing.check(link, self._doubted)
        self._doubted = set()
        origins = await link.read(partial(queries.origins, team=link.team.id))
        gone = queries.retired(origins, link.keyring.card.closed)
        self._given_up |= {name for name in receiver.faults if origin_of(name) in gone}
        faults = {
            name: each for name, each in receiver.faults.items() if origin_of(name) not in gone
        }
        faults = {} if self.replaced_by else faults
        await publisher.send(
            terms,
            self._complaints.due(faults, asked=asked),
            report=await self._owes_report(origins, asked=asked),
            with_text=not self.replaced_by and terms.floor != "local-only",
        )
        await repairing.delete_spent(link)
        return faults

    async def _owes_report(self, origins: dict[str, Origin], *, asked: bool) -> bool:
        """A report has no changes, and so calls for no other."""
        if not (own := origins.get(self.link.team.origin)):
            return True
        if not self._key_shown:
            # A page that they cannot open is what tells the others of a new key.
            last = await self.link.read(partial(queries.own_page, origin=own.id, number=own.pages))
            self._key_shown = bool(last and last.sealed_for == self.link.shelf.seal.space)
            if not self._key_shown:
                return True
        untold = [each for each in origins.values() if each is not own and each.pages > each.told]
        if any(each.erasing > each.told for each in untold):
            return True
        is_time = asked or abs(sql.micros(datetime.now(UTC)) - own.at) >= _REPORT_MICROS
        return bool(is_time and untold) and await self.link.read(
            lambda db: any(queries.written_after(db, each.id, each.told) for each in untold)
        )


async def cards(shelf: Shelf, seal: Seal, origins: Iterable[str]) -> dict[str, Card]:
    """What these origins say of a key, where that key opens it."""
    found = {id: await shelf.read(card_name(id, seal), Card, seal) for id in origins}
    return {id: card for id, card in found.items() if isinstance(card, Card)}
