"""What the steps of an exchange with a team's space share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import apsw

from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.sync.rounds import TEAM_ACTOR
from recalld.features.sync.shelf import Shelf
from recalld.features.teams.keyring import Keyring
from recalld.features.teams.queries import Team

T = TypeVar("T")


@dataclass(frozen=True)
class Link:
    store: Store
    shelf: Shelf
    keyring: Keyring
    team: Team

    async def read(self, query: Callable[[apsw.Connection], T]) -> T:
        return await self.store.read(query, background=True)

    async def write(self, decide: Callable[[Transaction], T]) -> T:
        return await self.store.maintain(decide, actor=TEAM_ACTOR, background=True)

    async def emit(self, *events: Event) -> None:
        if events:
            await self.write(lambda tx: tx.emit(*events))
