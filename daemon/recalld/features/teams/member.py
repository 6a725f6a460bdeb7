"""This store as a member of one team: its origin, its keys, and its exchanges."""

import dataclasses
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.store.store import Store
from recalld.features.sync import keys, rounds, sealing
from recalld.features.sync import queries as personal
from recalld.features.sync import reports as personal_reports
from recalld.features.sync.receiving import ACTOR
from recalld.features.sync.rounds import Rounds, Stopped
from recalld.features.sync.shelf import Cloned, Shelf
from recalld.features.teams import incoming, keyring, queries, reports
from recalld.features.teams.events import Joined, Left
from recalld.features.teams.exchange import Exchanger
from recalld.features.teams.keyring import Card, Keyring
from recalld.features.teams.link import Link
from recalld.features.teams.queries import Origin, Team
from recalld.features.teams.receiving import Purge
from recalld.features.teams.sending import Terms
from recalld_protocol import teams
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.sync import SyncProblem


class Member(Rounds):
    starts_at_rest = False

    def __init__(
        self, store: Store, config: Config, privacy: Privacy, paths: Paths, purge: Purge, id: str
    ) -> None:
        super().__init__(store, config, paths)
        self._privacy = privacy
        self._purge = purge
        self._id = id
        self._exchanger: Exchanger | None = None

    async def status(self) -> teams.Team:
        own = keyring.load(self._paths, self._id)
        closed = own.card.closed if own else {}
        found = await self._store.read(
            lambda db: reports.status(db, queries.require(db, self._id), closed)
        )
        if self._exchanger:
            found = replace(found, **vars(self._exchanger.link.shelf.place.usage))
        return replace(found, problems=self.problems, exchanged_at=self.exchanged_at)

    async def enter(self, address: str, projects: tuple[str, ...], key: str, card: Card) -> None:
        """For the first time, again, or with a new key."""
        self._exchanging.cancel()
        async with self._turn:
            old = keyring.load(self._paths, self._id)
            if old and key in old.card.earlier:
                raise replaced_key()
            own = self._fresh(old.member if old else self._member_seed(), key, card)
            if old and old.key:
                former = tuple(each for each in (*old.former, old.key) if each != key)
                own = replace(old, key=key, card=card, former=former)
            await self._become(address, projects, own)
        self.wake()

    async def shut_out(self, who: str) -> str:
        """Returns the new key."""
        async with self._turn:
            team = await self._team()
            own = self._keyring(team)
            origins = await self._store.read(partial(queries.origins, team=self._id))
            # One whose pages cannot be read has only an id.
            rung = self._exchanger.bells if self._exchanger else {}
            known = dict.fromkeys(rung, 0) | {id: each.pages for id, each in origins.items()}
            gone = set(_named(who, team, origins, set(known) - set(own.card.closed)))
            if not gone:
                hint = "Give a member's name or a machine's id from `recall sync status`."
                raise Refusal("not_found", f"No other member or machine is {who}.", hint)
            closed = own.card.closed | {id: known[id] for id in sorted(gone)}
            card = Card(
                team=self._id,
                earlier=(own.key, *own.card.earlier),
                kept=tuple(sorted({team.origin, *origins} - set(closed))),
                closed=closed,
            )
            key = sealing.new_key(sealing.TEAM)
            new = replace(own, key=key, card=card, former=(*own.former, own.key))
            await self._become(team.place, team.projects, new)
        self.wake()
        return key

    async def leave(self) -> None:
        """The person's signing key stays, so that what they shared is theirs if they return."""
        self._exchanging.cancel()
        async with self._turn:
            await self._store.maintain(lambda tx: tx.emit(Left(team=self._id)), actor=ACTOR)
            if own := keyring.load(self._paths, self._id):
                left = replace(own, key="", former=(), card=Card(team=self._id))
                await trio.to_thread.run_sync(keyring.save, self._paths, left)
            self._close()
            self.problems, self.exchanged_at = [], None

    async def _exchange(self, *, asked: bool) -> None:
        team = await self._store.read(partial(queries.team, id=self._id), background=True)
        if not team or not team.active:
            return
        floor = self._config[PrivacySettings].default_classification
        terms = Terms(self._settings(), self._privacy.redactor(), floor)
        try:
            exchanger = await self._open(team)
            faults = await exchanger.run(terms, asked=asked)
        except Cloned:
            exchanger = await self._open(team, cloned=True)
            faults = await exchanger.run(terms, asked=asked)
        origins = await self._store.read(partial(queries.origins, team=self._id), background=True)
        self.exchanged_at = now = datetime.now(UTC)
        listed = {
            each.id: personal.Origin(each.id, each.pages, each.machine, each.at)
            for each in reports.current(origins, exchanger.link.keyring.card.closed)
        }
        self.problems = list(personal_reports.problems(faults, listed, now, " --project DIR"))
        if exchanger.replaced_by:
            holder = origins.get(exchanger.replaced_by)
            name = incoming.name_of(holder, origins) if holder else "a teammate"
            message = f"The team has a new key, which {name} has. Until then no text is exchanged."
            problem = _key_problem(message, team)
            leave = " If you are no longer in the team, run `recall sync leave --project DIR`."
            self.problems = [replace(problem, remedy=problem.remedy + leave)]

    async def _open(self, team: Team, *, cloned: bool = False) -> Exchanger:
        if self._exchanger and not (cloned or self._reopen):
            return self._exchanger
        own = self._keyring(team)
        copied = cloned or own.folder != keys.folder_mark(self._paths)
        restored = own.epoch != self._store.log.epoch or own.seal().origin != team.origin
        if copied or restored or team.origin in own.card.closed:
            fresh = replace(self._fresh(own.member, own.key, own.card), former=own.former)
            team = await self._become(team.place, team.projects, fresh, copied=copied)
            own = fresh
        self._close()
        self._reopen = False
        shelf = Shelf(rounds.place_at(team.place, self._config), own.seal())
        link = Link(self._store, shelf, own, team)
        self._exchanger = Exchanger(link, self._purge)
        return self._exchanger

    async def _become(
        self, address: str, projects: tuple[str, ...], own: Keyring, *, copied: bool = False
    ) -> Team:
        """The origin that a copy was made from goes on writing, and so is not replaced."""
        before = await self._store.read(partial(queries.team, id=self._id))
        origin, member, replaced = own.seal().origin, own.member_id(), None
        if before and not copied and before.member == member:
            replaced = before.replaced if before.origin == origin else before.origin
        event = Joined(
            team=self._id,
            place=address,
            origin=origin,
            member=member,
            projects=projects,
            replaced=replaced,
        )
        team = Team(self._id, address, origin, member, projects, replaced)
        self._close()
        await trio.to_thread.run_sync(keyring.save, self._paths, own)
        if not before or team != dataclasses.replace(before, episodes=False):
            await self._store.maintain(lambda tx: tx.emit(event), actor=ACTOR)
        return team

    def _keyring(self, team: Team) -> Keyring:
        if (own := keyring.load(self._paths, self._id)) and own.key:
            return own
        message = f"The team's key is not in {keyring.path_of(self._paths, self._id)}."
        raise Stopped(_key_problem(message, team))

    def _fresh(self, member: str, key: str, card: Card) -> Keyring:
        folder, epoch = keys.folder_mark(self._paths), self._store.log.epoch
        seed = sealing.new_seed()
        return Keyring(member=member, seed=seed, folder=folder, epoch=epoch, key=key, card=card)

    def _member_seed(self) -> str:
        """The machines in one person's own space are one member."""
        own = keys.load(self._paths)
        return sealing.derived(own.key, f"member {self._id}", 32) if own else sealing.new_seed()

    async def _team(self) -> Team:
        return await self._store.read(partial(queries.require, id=self._id))

    def _close(self) -> None:
        if self._exchanger:
            self._exchanger.link.shelf.place.close()
        self._exchanger = None


def _named(who: str, team: Team, origins: dict[str, Origin], ids: set[str]) -> Iterator[str]:
    for id in ids - {team.origin}:
        each = origins.get(id)
        names = {incoming.name_of(each, origins)} if each and each.member != team.member else ()
        if who in (*names, id[: personal_reports.ID_CHARS]):
            yield id


def _key_problem(message: str, team: Team) -> SyncProblem:
    command = f"recall sync join {shlex.quote(team.place)} --project DIR"
    return SyncProblem("key", message, f"Run `{command}`, and give it the team's latest key.")


def replaced_key() -> Refusal:
    return Refusal("forbidden", "That key has been replaced.", "Ask a member for the new one.")
