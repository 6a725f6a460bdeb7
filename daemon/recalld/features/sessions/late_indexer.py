"""Indexing the keywords that a very large commit left for later."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import apsw
import trio

from recalld.core.service import Service
from recalld.core.store import text_index
from recalld.core.store.store import Store
from recalld.features.sessions import content, queries
from recalld.features.sessions.events import Appended
from recalld.features.sessions.tables import INDEX, INDEXED_AT_ONCE_CHARS_MAX
from recalld_protocol.entries import Block
from recalld_protocol.errors import Refusal

_SLICE_PASSAGES = 400


def is_large(blocks: Iterable[Block]) -> bool:
    return sum(len(content.text_of(block)) for block in blocks) > INDEXED_AT_ONCE_CHARS_MAX


class LateIndexer(Service):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = trio.Lock()
        self._commits = 0
        # The large commits, and the rebuilds of the read model, that have been seen to.
        self._done: tuple[int, int] | None = None
        store.listen(Appended, self._appended)

    async def finish(self) -> None:
        """Return once all that is stored can be found by keywords."""
        while self._done != (state := self._state()):
            async with self._lock:
                # After a failure the passages wait for the next large commit or start.
                with suppress(Refusal):
                    while self._state() == state and await self._index_entry(state[1]):
                        pass
                self._done = state

    async def run(self) -> None:
        while True:
            await self.finish()
            await self._store.committed.wait()

    def backlog(self) -> int:
        return int(self._done != self._state())

    def _state(self) -> tuple[int, int]:
        return self._commits, self._store.writer.rebuilds

    def _appended(self, event: Appended) -> None:
        blocks = (block for each in event.entries if each.content for block in each.content.blocks)
        self._commits += is_large(blocks)

    async def _index_entry(self, rebuilds: int) -> bool:
        def add(texts: list[tuple[int, str]], db: apsw.Connection) -> None:
            # A rebuild numbers the passages anew.
            if self._store.writer.rebuilds == rebuilds:
                INDEX.add_terms(db, texts)
                db.execute("DELETE FROM postponed_passages WHERE id <= ?", (texts[-1][0],))

        texts = await self._store.read(_next_texts, background=True)
        for start in range(0, len(texts), _SLICE_PASSAGES):
            await self._store.refine(partial(add, texts[start : start + _SLICE_PASSAGES]))
        return bool(texts)


def _next_texts(db: apsw.Connection) -> list[tuple[int, str]]:
    """The terms of the first entry that lacks some."""
    postponed = f"postponed_passages CROSS JOIN {INDEX.passages} USING (id)"
    if not (entry := db.execute(f"SELECT owner FROM {postponed} ORDER BY id LIMIT 1").get):
        return []
    pieces = {each.number: each for each in content.pieces(queries.blocks(db, entry))}
    rows = db.execute(
        f"SELECT id, piece, start, stop FROM {INDEX.passages} WHERE owner = ?"
        " AND id IN postponed_passages ORDER BY id",
        (entry,),
    )
    return [
        (id, text_index.terms_of(pieces[piece], start, stop)) for id, piece, start, stop in rows
    ]
