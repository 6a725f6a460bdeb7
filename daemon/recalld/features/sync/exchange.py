"""One exchange with the space. With no news on either side, it is one request."""

from datetime import UTC, datetime
from functools import partial

import apsw

from recalld.core.privacy.secrets import Redactor
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.sync import queries, repairing
from recalld.features.sync.linking import Sender
from recalld.features.sync.receiving import News, Purge, Receiver
from recalld.features.sync.sending import Publisher
from recalld.features.sync.settings import SyncSettings
from recalld.features.sync.shelf import Cloned, Complaints, Shelf

_REPORT_MICROS = 60 * 10**6


class Exchanger:
    def __init__(self, store: Store, shelf: Shelf, purge: Purge, embeddings: Embeddings) -> None:
        self.shelf = shelf
        self.publisher = Publisher(store, shelf, embeddings)
        self.audit_due = False
        self.bells: dict[str, int] = {}
        self._store = store
        self._purge = purge
        self._embeddings = embeddings
        self._complaints = Complaints()
        self._doubted: set[str] = set()

    async def run(
        self, settings: SyncSettings, redactor: Redactor, *, muted: bool, asked: bool
    ) -> News:
        """If the user `asked` for it, whatever cannot be read is asked for again at once."""
        store, shelf, own, news = self._store, self.shelf, self.shelf.seal.origin, News()
        bells = self.bells = await shelf.bells()
        origins = await store.read(queries.origins, background=True)
        read = {id: origin.pages for id, origin in origins.items()}
        if bells.get(own, 0) > read.get(own, 0):
            raise Cloned
        receiver = Receiver(store, shelf, self._purge, self._embeddings, news)
        for origin, rung in sorted(bells.items()):
            await receiver.read_pages(origin, read.get(origin, 0), rung)
            self._doubted |= news.doubted
        await receiver.erase()
        await receiver.read_bodies(redactor)
        if news.faults:
            await receiver.give_up_on(await store.read(queries.forgotten, background=True))
        # Before anything is written, since a full place has room again afterwards.
        await repairing.delete_doomed(store, shelf)
        self.audit_due |= self.publisher.unfinished or bells.get(own, 0) < read.get(own, 0)
        if self.audit_due:
            await repairing.audit(store, shelf, bells, interrupted=self.publisher.unfinished)
            self.audit_due = self.publisher.unfinished = False
        await repairing.check(store, shelf, self._doubted)
        self._doubted = set()
        sender = Sender(own, settings, muted, sql.micros(datetime.now(UTC)))
        report = await store.read(partial(_owes_report, sender, asked), background=True)
        await self.publisher.send(
            sender, self._complaints.due(news.faults, asked=asked), report=report
        )
        return news


def _owes_report(sender: Sender, asked: bool, db: apsw.Connection) -> bool:
    """A report has no bodies, and so calls for no other."""
    origins = queries.origins(db)
    if not (own := origins.get(sender.origin)):
        return True
    is_time = asked or abs(sender.now - own.at) >= _REPORT_MICROS
    return is_time and any(queries.unread(db, own, origin) for origin in origins)
