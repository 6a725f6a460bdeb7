"""The teams that this store is in, and getting into one."""

import math
import secrets
from functools import partial

import trio

from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.store.store import Store
from recalld.features.sync import rounds, sealing
from recalld.features.sync.rounds import Stopped
from recalld.features.sync.shelf import Shelf, blocking
from recalld.features.teams import keyring, queries
from recalld.features.teams.exchange import cards
from recalld.features.teams.keyring import Card
from recalld.features.teams.member import Member, replaced_key
from recalld.features.teams.queries import Team
from recalld.features.teams.receiving import Purge
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths


class Memberships:
    """`projects` are always the ids of one project, that of its folder first."""

    def __init__(
        self, store: Store, config: Config, privacy: Privacy, paths: Paths, purge: Purge
    ) -> None:
        self._store = store
        self._config = config
        self._paths = paths
        self._new_member = partial(Member, store, config, privacy, paths, purge)
        self._members: dict[str, Member] = {}
        self._started, self._to_run = trio.open_memory_channel[Member](math.inf)
        self._entering = trio.Lock()

    def of(self, team: str) -> Member:
        if team not in self._members:
            self._members[team] = self._new_member(team)
            self._started.send_nowait(self._members[team])
        return self._members[team]

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            async for member in self._to_run:
                nursery.start_soon(member.run)

    def reconfigure(self) -> None:
        for member in self._members.values():
            member.reconfigure()

    async def now(self, seconds: float) -> None:
        teams = await self._store.read(queries.teams)
        with trio.move_on_after(seconds):
            async with trio.open_nursery() as nursery:
                for team in teams:
                    nursery.start_soon(self.of(team.id).next_exchange)
            return
        raise rounds.unfinished()

    async def create(self, address: str, projects: tuple[str, ...]) -> str:
        """If the project's team is there already, this prepares the place again."""
        async with self._entering:
            team = await self._store.read(partial(queries.of_project, ids=projects))
            with rounds.visit(address, self._config) as place:
                if team:
                    own = keyring.load(self._paths, team.id)
                    if team.place != place.address or not own or not own.key:
                        raise _in_a_team(team)
                    await blocking(place.create)
                    return own.key
                key = sealing.new_key(sealing.TEAM)
                await blocking(place.create)
                if await Shelf(place, sealing.Seal(key, sealing.new_seed())).bells():
                    message = f"There is a space at {place.address} already."
                    hint = "Use `recall sync join`, or choose an empty place."
                    raise Refusal("conflict", message, hint)
            card = Card(team=secrets.token_hex(8))
            await self.of(card.team).enter(place.address, projects, key, card)
        return key

    async def join(self, address: str, projects: tuple[str, ...], key: str) -> str:
        """Returns the team's id."""
        if sealing.is_key(key):
            hint = "Join it without `--project`."
            raise Refusal("invalid_params", "That is the key of one person's space.", hint)
        if not sealing.is_key(key, sealing.TEAM):
            hint = f"It is the last line that `recall sync create` printed: {sealing.TEAM}…"
            raise Refusal("invalid_params", "That is not the key of a team's space.", hint)
        async with self._entering:
            with rounds.visit(address, self._config) as place:
                card = await _card_for(Shelf(place, sealing.Seal(key, sealing.new_seed())))
            team = await self._store.read(partial(queries.of_project, ids=projects))
            same = await self._store.read(partial(queries.team, id=card.team))
            if team and team.id != card.team:
                raise _in_a_team(team)
            if same and same.active and not team:
                message = f"This store is in that team with the project {same.projects[0]}."
                raise Refusal("conflict", message, "Leave it there first, or merge the projects.")
            await self.of(card.team).enter(place.address, projects, key, card)
        return card.team

    async def shut_out(self, team: str, who: str) -> str:
        try:
            return await self.of(team).shut_out(who)
        except Stopped as stopped:
            problem = stopped.problem
            raise Refusal("unavailable", problem.message, problem.remedy) from stopped


async def _card_for(shelf: Shelf) -> Card:
    address = shelf.place.address
    if not (origins := await shelf.bells()):
        hint = "Check the address. A folder that another program copies may not have arrived yet."
        raise Refusal("not_found", f"There is no space at {address}.", hint)
    found = list((await cards(shelf, shelf.seal, origins)).values())
    if not found:
        hint = "`recall sync create PLACE --project DIR` prints it again for a member."
        raise Refusal("forbidden", f"The key does not open the space at {address}.", hint)
    if any(card.replaced for card in found):
        raise replaced_key()
    return found[0]


def _in_a_team(team: Team) -> Refusal:
    message = f"This project is in the team's space at {team.place}."
    return Refusal("conflict", message, "To use another, run `recall sync leave --project DIR`.")
