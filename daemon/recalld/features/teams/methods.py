from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import apsw
import trio
from msgspec.structs import replace

from recalld.core.feature import Daemon
from recalld.core.paging import page
from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.memory import queries as memories
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe, register
from recalld.features.purge.methods import Purger
from recalld.features.teams import incoming, outgoing, queries
from recalld.features.teams.events import EpisodesSwitched, OfferClosed, Shared, Withdrawn
from recalld.features.teams.queries import Team
from recalld_protocol import limits, teams
from recalld_protocol.common import Classification, Write
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Added
from recalld_protocol.privacy import USER
from recalld_protocol.sync import SpaceKey

if TYPE_CHECKING:
    from recalld.features.teams.memberships import Memberships


class Teams(Service):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._store = daemon.store
        self._memberships: Memberships | None = None
        self._needed = trio.Event()

    async def start(self) -> None:
        for team in await self._store.read(queries.teams):
            self._loaded().of(team.id)

    async def run(self) -> None:
        await self._needed.wait()
        await self._loaded().run()

    def reconfigure(self) -> None:
        if self._memberships:
            self._memberships.reconfigure()

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {"teams": len(queries.teams(db))}

    @serves(teams.Create)
    async def create(self, call: Call, _: teams.Create) -> SpaceKey:
        projects = await self._register(call)
        # As it was sent, since redaction could take a path for a secret.
        return SpaceKey(await self._loaded().create(call.sent.place, projects))

    @serves(teams.Join)
    async def join(self, call: Call, _: teams.Join) -> teams.Team:
        projects = await self._register(call)
        team = await self._loaded().join(call.sent.place, projects, call.sent.key.strip())
        return await self._status(call, team)

    @serves(teams.Now)
    async def now(self, call: Call, params: teams.Now) -> teams.Teams:
        if self._memberships:
            await self._memberships.now(params.wait_ms / 1000)
        return await self._statuses(call)

    @serves(teams.Status)
    async def status(self, call: Call, _params: teams.Status) -> teams.Teams:
        return await self._statuses(call)

    @serves(teams.Remove)
    async def remove(self, call: Call, params: teams.Remove) -> SpaceKey:
        team = await self._team_at(call)
        return SpaceKey(await self._loaded().shut_out(team.id, params.member))

    @serves(teams.Leave)
    async def leave(self, call: Call, _: teams.Leave) -> teams.Teams:
        team = await self._team_at(call)
        await self._loaded().of(team.id).leave()
        return await self._statuses(call)

    @serves(teams.Share)
    async def share(self, call: Call, params: teams.Share) -> teams.Team:
        folder = await probe(call.sent.cwd)

        def decide(tx: Transaction) -> str:
            memory = memories.require(tx.db, params.id, deleted=params.undo)
            if memory.author:
                message = f"{memory.id} is {memory.author}'s."
                raise Refusal("forbidden", message, "Only its author shares or withdraws it.")
            ids = (memory.project, memory.folder) if memory.project else self._ids(tx.db, folder)
            if not (team := queries.of_project(tx.db, ids)):
                raise queries.no_team()
            if params.undo:
                tx.emit(Withdrawn(team=team.id, kind="memory", source=memory.id))
            elif why := outgoing.obstacle(tx.db, team, memory):
                raise Refusal("privacy", f"{memory.id} {why}.", "Save what may go as another.")
            else:
                self._check_floor()
                tx.emit(Shared(team=team.id, memory=memory.id))
            return team.id

        return await self._change(call, params, decide)

    @serves(teams.ShareEpisodes)
    async def share_episodes(self, call: Call, params: teams.ShareEpisodes) -> teams.Team:
        team = await self._team_at(call)
        if not params.undo:
            _check_person(call)
            self._check_floor()

        def decide(tx: Transaction) -> str:
            tx.emit(EpisodesSwitched(team=team.id, shared=not params.undo))
            return team.id

        return await self._change(call, params, decide)

    @serves(teams.Preview)
    async def preview(self, call: Call, params: teams.Preview) -> teams.Conclusions:
        team, redactor = await self._team_at(call), self._daemon.privacy.redactor()

        def conclusions(db: apsw.Connection) -> Iterator[teams.Conclusion]:
            for session in queries.own_sessions(db, team):
                for each in outgoing.exchanges(db, team, session, self._floor()):
                    yield teams.Conclusion(
                        session.about.session, each.at, each.request, each.conclusion
                    )

        def query(db: apsw.Connection) -> teams.Conclusions:
            shown, following = page(conclusions(db), params.offset, limits.PAGE_ITEMS_MAX, _size)
            return teams.Conclusions(redacted(shown, redactor), following)

        return await self._store.read(query)

    @serves(teams.Accept)
    async def accept(self, call: Call, params: teams.Accept) -> Added:
        _check_person(call)
        return await self._store.write(call.actor, params, partial(incoming.accept, id=params.id))

    @serves(teams.Decline)
    async def decline(self, call: Call, params: teams.Decline) -> teams.Team:
        def decide(tx: Transaction) -> str:
            offer = incoming.open_offer(tx.db, params.id)
            tx.emit(OfferClosed(team=offer.team, id=offer.id, outcome="declined"))
            return offer.team

        return await self._change(call, params, decide)

    async def _change(
        self, call: Call, params: Write[Any], decide: Callable[[Transaction], str]
    ) -> teams.Team:
        """`decide` returns the team's id."""
        team = await self._store.write_and_show(call.actor, params, decide, str, lambda _, id: id)
        self._loaded().of(team).wake()
        return await self._status(call, team)

    async def _status(self, call: Call, team: str) -> teams.Team:
        """A model might obey a rule that it is only shown."""
        found = await self._loaded().of(team).status()
        return found if _is_person(call) else replace(found, offers=[])

    async def _statuses(self, call: Call) -> teams.Teams:
        found = await self._store.read(queries.teams)
        return teams.Teams([await self._status(call, team.id) for team in found])

    async def _register(self, call: Call) -> tuple[str, ...]:
        folder = await probe(call.sent.cwd)
        if not folder or not folder.exists:
            raise Refusal("not_found", f"There is no folder {call.sent.cwd}.", "Check the path.")

        def decide(tx: Transaction) -> tuple[str, ...]:
            register(tx, folder)
            return self._ids(tx.db, folder)

        return await self._store.maintain(decide, actor=call.actor)

    async def _team_at(self, call: Call) -> Team:
        folder = await probe(call.sent.cwd)
        if team := await self._store.read(lambda db: queries.of_project(db, self._ids(db, folder))):
            return team
        raise queries.no_team()

    def _ids(self, db: apsw.Connection, folder: Folder | None) -> tuple[str, ...]:
        """Its folder's and its local name's. Merges are looked up when they are needed."""
        found = callers.project_ids(db, self._daemon.config.settings, folder) if folder else ()
        return tuple(dict.fromkeys(found[:2]))

    def _floor(self) -> Classification:
        return self._daemon.config[PrivacySettings].default_classification

    def _check_floor(self) -> None:
        if self._floor() == "local-only":
            hint = "Change `default_classification` under [privacy] in the settings."
            raise Refusal("privacy", "All text in this store counts as local-only.", hint)

    def _loaded(self) -> "Memberships":
        """The places and the cryptography are imported only here."""
        if not self._memberships:
            from recalld.features.teams.memberships import Memberships

            daemon = self._daemon
            purge = partial(daemon.built(Purger).carry_out, "sync")
            self._memberships = Memberships(
                daemon.store, daemon.config, daemon.privacy, daemon.paths, purge
            )
            self._needed.set()
        return self._memberships


def _is_person(call: Call) -> bool:
    return call.provider in (None, USER)


def _check_person(call: Call) -> None:
    if not _is_person(call):
        hint = "The user can do it with the `recall` command in a terminal."
        raise Refusal("forbidden", "An agent cannot decide this for the user.", hint)


def _size(found: teams.Conclusion) -> int:
    return len(found.request) + len(found.conclusion)
