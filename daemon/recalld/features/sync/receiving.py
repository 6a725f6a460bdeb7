"""Taking in what the other machines wrote: all their pages, then the erasures, then the bodies."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import apsw
import msgspec
import trio
from msgspec.structs import replace

from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Misfit
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.lessons.events import Accepted, Dismissed
from recalld.features.memory import saving
from recalld.features.sync import erasing, memory_items, queries, session_items
from recalld.features.sync.events import Holding, Marked, Noticed, PageRead
from recalld.features.sync.items import Item, MemoryItem
from recalld.features.sync.pages import MEMORY, SESSION, Lesson, Page, Tombstone
from recalld.features.sync.queries import Body
from recalld.features.sync.sealing import Newer, Unreadable
from recalld.features.sync.session_items import Outcome
from recalld.features.sync.shelf import Absent, Fault, Shelf, origin_of, page_name, page_of
from recalld_protocol.errors import Refusal

ACTOR = "sync"

_PAGES_PER_COMMIT = 100
_BODIES_PER_COMMIT = 50
_BYTES_PER_COMMIT = 256 * 1024

Purge = Callable[[Callable[[apsw.Connection], Erasure]], Awaitable[None]]


@dataclass
class News:
    """What one exchange met.

    `faults` has the objects that could not be applied, and `doubted` those that another machine
    could not read.
    """

    faults: dict[str, Fault | Misfit] = field(default_factory=dict)
    doubted: set[str] = field(default_factory=set)


class Receiver:
    def __init__(
        self, store: Store, shelf: Shelf, purge: Purge, embeddings: Embeddings, news: News
    ) -> None:
        self._embeddings = embeddings
        self._store = store
        self._shelf = shelf
        self._purge = purge
        self._news = news

    async def read_pages(self, origin: str, read: int, rung: int) -> None:
        """In order, up to the first that cannot be read."""
        batch: list[PageRead] = []
        for number in range(read + 1, rung + 1):
            page = await self._shelf.page(origin, number)
            if not isinstance(page, Page):
                self._news.faults[page_name(origin, number)] = page
                break
            self._news.doubted.update(page.unreadable)
            batch.append(PageRead(origin=origin, number=number, page=page))
            if len(batch) >= _PAGES_PER_COMMIT:
                await self._note(batch)
                batch = []
        if batch:
            await self._note(batch)

    async def erase(self) -> None:
        if causes := await self._store.read(queries.unapplied, background=True):
            await self._purge(partial(erasing.of, causes=causes))

    async def read_bodies(self, redactor: Redactor) -> None:
        waiting = await self._store.read(queries.waiting, background=True)
        early = await self._try(sorted(waiting, key=lambda body: body.kind), redactor)
        while early and len(early) < len(waiting):
            waiting, early = early, await self._try(early, redactor)

    async def give_up_on(self, origins: set[str]) -> None:
        """What a forgotten machine announced and never delivered will not come."""
        faults = self._news.faults
        theirs = {name: faults.pop(name) for name in list(faults) if origin_of(name) in origins}
        lost = (name for name, fault in theirs.items() if isinstance(fault, Absent | Unreadable))
        if bodies := [name for name in lost if not page_of(name)]:
            event = Marked(bodies=bodies, state="lost")
            await self._store.maintain(lambda tx: tx.emit(event), actor=ACTOR)

    async def _note(self, pages: Sequence[PageRead]) -> None:
        def decide(tx: Transaction) -> None:
            tx.emit(*pages)
            for notice in (notice for each in pages for notice in each.page.notices):
                if isinstance(notice, Lesson):
                    self._settle(tx, notice)

        await self._store.maintain(decide, actor=ACTOR, background=True)

    def _settle(self, tx: Transaction, lesson: Lesson) -> None:
        mentions, memory = lesson.mentions, lesson.memory
        event = (
            Accepted(mentions=mentions, memory=memory) if memory else Dismissed(mentions=mentions)
        )
        if new := self._store.writer.catalog.merge(tx.db, event, set()):
            tx.emit(new)

    async def _try(self, bodies: Sequence[Body], redactor: Redactor) -> list[Body]:
        """Returns those that came before what they build on."""
        batch: list[tuple[Body, Item]] = []
        early: set[str] = set()
        size = 0
        for body in bodies:
            item = await self._shelf.item(body.name) if body.kind in (MEMORY, SESSION) else Newer()
            if isinstance(item, Exception):
                self._news.faults[body.name] = item
                continue
            batch.append((body, await trio.to_thread.run_sync(_redacted, item, redactor)))
            size += len(msgspec.json.encode(item))
            if size >= _BYTES_PER_COMMIT or len(batch) >= _BODIES_PER_COMMIT:
                early |= await self._apply(batch)
                batch, size = [], 0
        early |= await self._apply(batch) if batch else set()
        return [body for body in bodies if body.name in early]

    async def _apply(self, batch: Sequence[tuple[Body, Item]]) -> set[str]:
        """If one does not fit, the others are tried without it."""
        try:
            decide = partial(self._decide, batch)
            early = await self._store.maintain(decide, actor=ACTOR, background=True)
            for _, item in batch:
                self._embeddings.offer(item.model, item.vectors)
            return early
        except (Refusal, *Misfit.SYMPTOMS) as error:
            if isinstance(error, Refusal) and error.kind != "invalid_params":
                raise
            if len(batch) == 1:
                self._news.faults[batch[0][0].name] = Misfit(type(error).__name__)
                return set()
        return {name for each in batch for name in await self._apply([each])}

    def _decide(self, batch: Sequence[tuple[Body, Item]], tx: Transaction) -> set[str]:
        outcome = Outcome()
        for body, item in batch:
            # A purge here may have doomed it since it was fetched.
            if not queries.is_wanted(tx.db, body.name):
                continue
            if isinstance(item, MemoryItem):
                memory_items.apply(tx, body.id, item, self._shelf.seal.origin)
                tx.emit(Holding(body=body.name))
            else:
                session_items.apply(tx, self._store.writer.catalog, body, item, outcome)
        if any(isinstance(item, MemoryItem) for _, item in batch):
            saving.archive_overflow(tx)
        if outcome.outdated:
            sessions = tuple(sorted(outcome.outdated))
            tx.emit(Noticed(notice=Tombstone(id=secrets.token_hex(8), altered_sessions=sessions)))
        return outcome.early


def _redacted(item: Item, redactor: Redactor) -> Item:
    """This machine may have patterns that the writer lacks."""
    if isinstance(item, MemoryItem):
        return replace(item, memory=redacted(item.memory, redactor))
    # One by one, since an entry may be nested as deeply as redaction goes.
    entries = [replace(each, content=redacted(each.content, redactor)) for each in item.entries]
    return replace(item, about=redacted(item.about, redactor), entries=entries)
