"""Writing what is due to the space: the bodies, then the page that announces them, then the bell.

A page is logged before it is put, so that a number is never used twice. Bodies that no page came
to announce, and pages that were never put, are found by `repairing`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import apsw
import msgspec
import trio

from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.sync import memory_items, queries, session_items, vectors
from recalld.features.sync.events import Holding, PageWritten
from recalld.features.sync.items import Item, SessionItem
from recalld.features.sync.linking import Sender
from recalld.features.sync.pages import MEMORY, Announced, Page
from recalld.features.sync.receiving import ACTOR
from recalld.features.sync.shelf import Shelf, page_name

_STAMPS_PER_COMMIT = 200
_BODIES_PER_PAGE = 200
_BYTES_PER_PAGE = 4 * 2**20
# A store's first page has its history, and the model may still be loading then.
_VECTORS_WAIT_SECONDS, _FIRST_VECTORS_WAIT_SECONDS = 1, 20


@dataclass
class _Draft:
    """`sent` are the things that have nothing left to send, as of the commit `through`."""

    through: int
    bodies: list[tuple[Announced, Item]] = field(default_factory=list)
    sent: list[tuple[str, str]] = field(default_factory=list)
    is_last: bool = False
    has_notices: bool = False
    lost: list[str] = field(default_factory=list)


class Publisher:
    """While it is `unfinished`, the place may lack something that is logged, or have more."""

    def __init__(self, store: Store, shelf: Shelf, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._store = store
        self._shelf = shelf
        # What was due by this commit, and is due still, may not travel.
        self._passed = 0
        self.unfinished = True

    async def send(self, sender: Sender, unreadable: Sequence[str], *, report: bool) -> None:
        """To `report` how far this store has read, a page is written even with nothing in it."""
        edited = partial(queries.edited, limit=_STAMPS_PER_COMMIT)
        while ids := await self._store.read(edited, background=True):
            stamp = partial(_stamp, ids, sender.origin)
            await self._store.maintain(stamp, actor=ACTOR, background=True)
        if self._embeddings.backlog():
            await self._await_vectors(sender.origin)
        while True:
            draft = await self._store.read(partial(self._draft, sender), background=True)
            if draft.bodies or draft.has_notices or draft.lost or unreadable or report:
                await self._publish(draft, sender, unreadable)
                unreadable, report = (), False
            if draft.is_last:
                self._passed = draft.through
                return

    async def _await_vectors(self, origin: str) -> None:
        """Those that miss their text are made again on every other machine."""
        if not await self._store.read(partial(queries.due, after=self._passed), background=True):
            return
        written = origin in await self._store.read(queries.origins, background=True)
        with trio.move_on_after(_VECTORS_WAIT_SECONDS if written else _FIRST_VECTORS_WAIT_SECONDS):
            await self._embeddings.caught_up()

    def _draft(self, sender: Sender, db: apsw.Connection) -> _Draft:
        due = queries.due(db, self._passed)
        draft = _Draft(max((seq for _, _, seq in due), default=self._passed))
        draft.has_notices, size = bool(queries.untold(db)), 0
        for kind, id, _ in due:
            before = len(draft.bodies)
            for item in _outgoing(db, kind, id, sender):
                if size >= _BYTES_PER_PAGE or len(draft.bodies) >= _BODIES_PER_PAGE:
                    return draft
                generation = queries.generation(db, kind, id, _keys(item))
                announced = Announced(self._shelf.new_body_name(), kind, id, generation)
                draft.bodies.append((announced, vectors.attached(db, self._embeddings, item)))
                size += len(msgspec.json.encode(item))
            if len(draft.bodies) > before:
                draft.sent.append((kind, id))
        draft.is_last = True
        draft.lost = [body.name for body in queries.bodies(db, "state = 'missing'")]
        return draft

    async def _publish(self, draft: _Draft, sender: Sender, unreadable: Sequence[str]) -> None:
        def decide(tx: Transaction) -> PageWritten:
            read = {id: origin.pages for id, origin in queries.origins(tx.db).items()}
            number = read.pop(sender.origin, 0) + 1
            page = Page(
                machine=sender.settings.machine_name,
                at=tx.now,
                read=read,
                notices=queries.untold(tx.db),
                bodies=[announced for announced, _ in draft.bodies],
                unreadable=list(unreadable),
                lost=draft.lost,
            )
            event = PageWritten(
                origin=sender.origin,
                number=number,
                page=page,
                sent=draft.sent,
                through=draft.through,
            )
            tx.emit(event)
            for announced, item in draft.bodies:
                mark = item.mark if isinstance(item, SessionItem) else None
                tx.emit(Holding(body=announced.name, keys=_keys(item), mark=mark))
            return event

        self.unfinished = True
        await self._shelf.put([(announced.name, item) for announced, item in draft.bodies])
        written = await self._store.maintain(decide, actor=ACTOR, background=True)
        await self._shelf.put([(page_name(sender.origin, written.number), written.page)])
        await self._shelf.ring(written.number)
        self.unfinished = False


def _stamp(ids: Sequence[str], origin: str, tx: Transaction) -> None:
    for id in ids:
        memory_items.stamp(tx, id, origin)


def _outgoing(db: apsw.Connection, kind: str, id: str, sender: Sender) -> Iterator[Item]:
    if kind != MEMORY:
        yield from session_items.outgoing(db, id, sender)
    elif item := memory_items.outgoing(db, id, sender):
        yield item


def _keys(item: Item) -> list[str]:
    return [each.key for each in item.entries] if isinstance(item, SessionItem) else []
