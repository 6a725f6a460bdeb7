"""Writing what is due to a team: the bodies, then the page that announces them, then the bell."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import apsw
from msgspec.structs import replace

from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.store import sql
from recalld.core.store.erasure import BLANK
from recalld.core.store.writer import Transaction
from recalld.features.memory import queries as memories
from recalld.features.sessions import queries as sessions
from recalld.features.sync.settings import SyncSettings
from recalld.features.sync.shelf import page_name
from recalld.features.teams import outgoing, queries
from recalld.features.teams.events import PageWritten, Withdrawn
from recalld.features.teams.link import Link
from recalld.features.teams.pages import (
    NAME_CHARS_MAX,
    Body,
    Change,
    Exchange,
    Item,
    Page,
    SharedSession,
    body_name,
    keys_of,
)
from recalld_protocol.common import Classification

_BODIES_PER_PAGE = 50


@dataclass(frozen=True)
class Terms:
    """`floor` is the level of all text in this store."""

    settings: SyncSettings
    redactor: Redactor
    floor: Classification


@dataclass
class _Draft:
    """It is as of the commit `through`."""

    through: int
    bodies: list[tuple[Change, Body]] = field(default_factory=list)


class Publisher:
    """While it is `unfinished`, the place may lack something that is logged, or have more."""

    def __init__(self, link: Link) -> None:
        self._link = link
        # What was due by this commit, and is due still, had nothing to send.
        self._passed = 0
        self.unfinished = True

    async def withdraw(self) -> None:
        """What has changed so that it may no longer be in the space."""
        if await self._link.read(self._to_withdraw):
            await self._link.write(lambda tx: tx.emit(*self._to_withdraw(tx.db)))

    def _to_withdraw(self, db: apsw.Connection) -> list[Withdrawn]:
        team = self._link.team
        due = (item for item, _ in queries.due(db, team, self._passed))
        barred = (item for item in due if self._is_barred(db, item))
        return [Withdrawn(team=team.id, kind=each.kind, source=each.source) for each in barred]

    def _is_barred(self, db: apsw.Connection, item: Item) -> bool:
        if item.kind == "session":
            session = sessions.find(db, item.source)
            return bool(session and queries.is_kept_back(session.about))
        memory = memories.find(db, item.source)
        return bool(memory and outgoing.obstacle(db, self._link.team, memory))

    async def send(
        self, terms: Terms, unreadable: Sequence[str], *, report: bool, with_text: bool
    ) -> None:
        """To `report` how far this store has read, a page is written even with nothing in it."""
        link = self._link
        due = await link.read(partial(queries.due, team=link.team, after=self._passed))
        due = due if with_text else []
        through = max((seq for _, seq in due), default=self._passed)
        report |= bool(unreadable or await link.read(partial(queries.untold, team=link.team)))
        for start in range(0, len(due) or 1, _BODIES_PER_PAGE):
            items = [item for item, _ in due[start : start + _BODIES_PER_PAGE]]
            draft = _Draft(through)
            if items and not await link.read(partial(self._fill, draft, items, terms)):
                # The next exchange withdraws it.
                through = self._passed
            if draft.bodies or report:
                await self._publish(draft, terms, unreadable)
                unreadable, report = (), False
        self._passed = through

    def _fill(self, draft: _Draft, items: list[Item], terms: Terms, db: apsw.Connection) -> bool:
        """Returns false if one of them is barred."""
        allowed = [item for item in items if not self._is_barred(db, item)]
        for item in allowed:
            if not queries.is_shared(db, item) or not (body := self._body(db, item, terms)):
                continue
            latest, keys = queries.latest_body(db, item), None
            if isinstance(body, SharedSession):
                keys = keys_of(body.exchanges)
                there = latest and (latest.keys, latest.origin, latest.state)
                if there == (keys, self._link.team.origin, "held"):
                    continue
            change = Change(
                kind=item.kind,
                source=item.source,
                generation=queries.generation(db, item),
                body=secrets.token_hex(12),
                version=latest.version + 1 if latest else 0,
                keys=keys,
            )
            draft.bodies.append((change, redacted(body, terms.redactor)))
        return allowed == items

    def _body(self, db: apsw.Connection, item: Item, terms: Terms) -> Body | None:
        if item.kind == "memory":
            memory = memories.find(db, item.source)
            # A blank one waits for its text from the machine that purged.
            whole = memory and memory.content != BLANK
            return outgoing.of_memory(memory, terms.floor) if memory and whole else None
        if not (session := sessions.find(db, item.source)):
            return None
        team = queries.require(db, item.team)
        found = list(outgoing.exchanges(db, team, session, terms.floor))
        if not (team.episodes and queries.is_own_work(db, team, session)):
            found = _to_put_back(db, item, found)
        return SharedSession(found) if found else None

    async def _publish(self, draft: _Draft, terms: Terms, unreadable: Sequence[str]) -> None:
        shelf, origin = self._link.shelf, self._link.team.origin
        objects = [(body_name(origin, change.body or ""), body) for change, body in draft.bodies]
        self.unfinished = True
        await shelf.put(objects)
        written = await self._link.write(partial(self._log_page, draft, terms, unreadable))
        announced = {body_name(origin, change.body or "") for change in written.page.changes}
        await shelf.delete({name for name, _ in objects} - announced)
        await shelf.put([(page_name(origin, written.number), written.page)])
        await shelf.ring(written.number)
        self.unfinished = False

    def _log_page(
        self, draft: _Draft, terms: Terms, unreadable: Sequence[str], tx: Transaction
    ) -> PageWritten:
        """Without the bodies that were purged or withdrawn while they were on their way."""
        team = self._link.team
        origins = queries.origins(tx.db, team.id)
        own = origins.pop(team.origin, None)
        changes = [
            Change(kind=kind, source=source, generation=generation)
            for kind, source, generation in queries.untold(tx.db, team)
        ]
        for change, _ in draft.bodies:
            item = team.own(change.kind, change.source)
            if change.generation == queries.generation(tx.db, item):
                # By the clock too, in case this store was restored and has forgotten a version.
                changes.append(replace(change, version=max(change.version, sql.micros(tx.now))))
        page = Page(
            name=terms.settings.member_name[:NAME_CHARS_MAX],
            machine=terms.settings.machine_name,
            at=tx.now,
            voucher=self._link.keyring.voucher(),
            sealed_for=self._link.shelf.seal.space,
            replaces=team.replaced,
            read={id: each.pages for id, each in origins.items() if each.pages > each.told},
            changes=changes,
            unreadable=list(unreadable),
        )
        number = own.pages + 1 if own else 1
        tx.emit(event := PageWritten(team=team.id, number=number, page=page, through=draft.through))
        return event


def _to_put_back(db: apsw.Connection, item: Item, exchanges: list[Exchange]) -> list[Exchange]:
    """Without consent here to share a session, only what the team had of it and has lost may go."""
    latest, sent = queries.latest_body(db, item), queries.announced_keys(db, item)
    if latest and latest.state == "held":
        return []
    starts = (exchanges[:count] for count in range(len(exchanges), 0, -1))
    return next((each for each in starts if keys_of(each) in sent), [])
