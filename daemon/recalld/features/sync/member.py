"""This store as a member of a space: joining, leaving, and its origin there."""

from datetime import UTC, datetime

import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.sync import keys, queries, reports, rounds, sealing
from recalld.features.sync.events import Joined, Left, Noticed
from recalld.features.sync.exchange import Exchanger
from recalld.features.sync.keys import Keys
from recalld.features.sync.pages import Farewell
from recalld.features.sync.receiving import ACTOR, Purge
from recalld.features.sync.rounds import Rounds, Stopped
from recalld.features.sync.sealing import Unreadable
from recalld.features.sync.shelf import Absent, Cloned, Shelf, blocking
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.sync import SpaceStatus, SyncProblem

_PAGES_TRIED_FOR_KEY = 3


class Member(Rounds):
    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        paths: Paths,
        purge: Purge,
        embeddings: Embeddings,
    ) -> None:
        super().__init__(store, config, paths)
        self._privacy = privacy
        self._purge = purge
        self._embeddings = embeddings
        self._exchanger: Exchanger | None = None

    async def now(self, seconds: float) -> SpaceStatus:
        await self._require_space()
        with trio.move_on_after(seconds):
            await self.next_exchange()
            return await self.status()
        raise rounds.unfinished()

    async def status(self) -> SpaceStatus:
        space = await self._store.read(reports.space)
        if self._exchanger:
            space = replace(space, **vars(self._exchanger.shelf.place.usage))
        return replace(space, problems=self.problems, exchanged_at=self.exchanged_at)

    async def create(self, address: str) -> str:
        async with self._turn:
            joined, own = await self._store.read(queries.joined), keys.load(self._paths)
            if joined and not own:
                raise _already_joined(joined)
            mine = own if joined and own else self._fresh(sealing.new_key())
            with rounds.visit(address, self._config) as place:
                if joined and joined.place != place.address:
                    raise _already_joined(joined)
                await blocking(place.create)
                if not joined and await Shelf(place, mine.seal()).bells():
                    raise Refusal(
                        "conflict",
                        f"There is a space at {place.address} already.",
                        "Use `recall sync join`, or choose an empty place.",
                    )
                await self._enter(place.address, mine)
        return mine.key

    async def join(self, address: str, key: str) -> None:
        if sealing.is_key(key, sealing.TEAM):
            hint = "Add `--project DIR`, with your clone of the team's project."
            raise Refusal("invalid_params", "That is the key of a team's space.", hint)
        if not sealing.is_key(key):
            hint = "It is the last line that `recall sync create` printed: recalld-key-…"
            raise Refusal("invalid_params", "That is not the key of a space.", hint)
        async with self._turn:
            joined, own = await self._store.read(queries.joined), keys.load(self._paths)
            mine = own if joined and own and own.key == key else self._fresh(key)
            with rounds.visit(address, self._config) as place:
                await _check_key(Shelf(place, mine.seal()))
                if joined and joined.space != mine.seal().space:
                    raise _already_joined(joined)
                await self._enter(place.address, mine)

    async def forget(self, machine: str) -> None:
        own = (await self._require_space()).origin
        known = await self._store.read(queries.origins)
        # One whose pages cannot be read has only an id.
        rung = self._exchanger.bells if self._exchanger else {}
        others = [
            Farewell.to(each.id, each.pages)
            for each in ({id: queries.Origin(id) for id in rung} | known).values()
            if machine in (each.machine, each.id[: reports.ID_CHARS])
            and not (each.forgotten or each.id == own)
        ]
        if len(others) != 1:
            message = f"{len(others)} other machines have the name or id {machine}."
            hint = "Give an id from `recall sync status`. For a teammate, add `--project DIR`."
            raise Refusal("conflict" if others else "not_found", message, hint)
        await self._emit(Noticed(notice=others[0]))
        if self._exchanger:
            self._exchanger.audit_due = True
        self.wake()

    async def leave(self) -> None:
        self._exchanging.cancel()
        async with self._turn:
            if await self._store.read(queries.joined):
                await self._emit(Left())
            await trio.to_thread.run_sync(keys.remove, self._paths)
            self._close()
            self.problems, self.exchanged_at = [], None

    async def _exchange(self, *, asked: bool) -> None:
        if not (joined := await self._store.read(queries.joined, background=True)):
            return
        settings, redactor = self._settings(), self._privacy.redactor()
        muted = self._config[PrivacySettings].default_classification == "local-only"
        exchanger = await self._open(joined)
        try:
            news = await exchanger.run(settings, redactor, muted=muted, asked=asked)
        except Cloned:
            exchanger = await self._open(joined, cloned=True)
            news = await exchanger.run(settings, redactor, muted=muted, asked=asked)
        origins = await self._store.read(queries.origins, background=True)
        self.exchanged_at = datetime.now(UTC)
        self.problems = list(reports.problems(news.faults, origins, self.exchanged_at))

    async def _open(self, joined: Joined, *, cloned: bool = False) -> Exchanger:
        if self._exchanger and not (cloned or self._reopen):
            return self._exchanger
        self._close()
        own = keys.load(self._paths)
        if not own or own.seal().space != joined.space:
            message = f"The key of the space is not in {keys.path_of(self._paths)}."
            remedy = f"Run `recall sync join {joined.place}`, and give it the key."
            raise Stopped(SyncProblem("key", message, remedy))
        copied = cloned or own.folder != keys.folder_mark(self._paths)
        if copied or own.epoch != self._store.log.epoch or own.seal().origin != joined.origin:
            own = self._fresh(own.key)
            await self._enter(joined.place, own)
        self._reopen = False
        shelf = Shelf(rounds.place_at(joined.place, self._config), own.seal())
        self._exchanger = Exchanger(self._store, shelf, self._purge, self._embeddings)
        return self._exchanger

    async def _enter(self, address: str, mine: Keys) -> None:
        seal = mine.seal()
        await trio.to_thread.run_sync(keys.save, self._paths, mine)
        event = Joined(space=seal.space, place=address, origin=seal.origin)
        if event != await self._store.read(queries.joined):
            await self._emit(event)
        self._close()

    async def _emit(self, event: Event) -> None:
        await self._store.maintain(lambda tx: tx.emit(event), actor=ACTOR)

    async def _require_space(self) -> Joined:
        if joined := await self._store.read(queries.joined):
            return joined
        hint = "Run `recall sync create PLACE` or `recall sync join PLACE`. A team needs --project."
        raise Refusal("not_found", "This store is in no space.", hint)

    def _fresh(self, key: str) -> Keys:
        return keys.fresh(self._paths, key, self._store.log.epoch)

    def _close(self) -> None:
        if self._exchanger:
            self._exchanger.shelf.place.close()
        self._exchanger = None


async def _check_key(shelf: Shelf) -> None:
    """Any one page that the key opens is proof."""
    refused = False
    for origin, pages in (await shelf.bells()).items():
        for number in range(1, min(pages, _PAGES_TRIED_FOR_KEY) + 1):
            page = await shelf.page(origin, number)
            if not isinstance(page, Absent | Unreadable):
                return
            refused |= isinstance(page, Unreadable)
    if refused:
        message = f"The key does not open the space at {shelf.place.address}."
        hint = "`recall sync create PLACE` prints it again on a machine that is in the space."
        raise Refusal("forbidden", message, hint)
    hint = "Check the address. A folder that another program copies may not have arrived yet."
    raise Refusal("not_found", f"There is no space at {shelf.place.address}.", hint)


def _already_joined(joined: Joined) -> Refusal:
    message = f"This store is in the space at {joined.place}."
    return Refusal("conflict", message, "To use another, run `recall sync leave` first.")
