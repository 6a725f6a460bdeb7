from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.core.text import fence
from recalld.core.text.synonyms import SynonymFile
from recalld.core.text.tokens import TokenCounter, TokenSettings
from recalld.features.callers import callers
from recalld.features.callers.callers import Caller
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.recall import budget, injections, remote_ranking, requests
from recalld.features.recall.events import Features, Injected
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.learning import queries as learning
from recalld.features.recall.learning.settings import RankingSettings
from recalld.features.recall.learning.shadow import Shadow
from recalld.features.recall.reach import Reach
from recalld.features.recall.remote import BankSearch, Drawn, Inquiry
from recalld.features.recall.scopes import Scopes
from recalld.features.recall.search import Search
from recalld.features.recall.settings import EFFORTS, AutoRecallSettings
from recalld_protocol import recall
from recalld_protocol.bank import Reply
from recalld_protocol.errors import Refusal

_RUNNERS_UP = 3
_SHADOWED = 50


@dataclass
class _Local:
    """What the store itself found. `params` have the settings filled in."""

    where: Caller
    params: recall.Recall
    ranked: list[Ranked]
    runners_up: list[Features]
    semantic: bool


class Recall(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        mirror: Mirror,
        embedding: Embeddings,
        tokens: TokenCounter,
        synonyms: SynonymFile,
        remote: BankSearch,
    ) -> None:
        self._store = store
        self._config = config
        self._mirror = mirror
        self._embedding = embedding
        self._tokens = tokens
        self._synonyms = synonyms
        self._remote = remote
        self._scopes = Scopes()
        self.shadow = Shadow()

    @serves(recall.Recall)
    async def answer(self, call: Call, params: recall.Recall) -> recall.Recalled:
        began, folder = trio.current_time(), await probe(params.cwd)
        params = replace(params, provider=call.provider)
        await self._mirror.sync()

        def query(db: apsw.Connection) -> tuple[Injected | None, recall.Recalled]:
            return self._recalled(db, self._local(db, folder, params))

        if self._remote.deadline_ms(params):
            injected, recalled = await self._with_bank(folder, params, began)
        else:
            injected, recalled = await self._store.read(query)
        # What a hook has stopped waiting for was not given.
        if injected and call.peer.outbox.peer_reads():
            # On a full disk the hits are still worth giving, at the risk of a repeat.
            with suppress(Refusal):
                await self._store.maintain(lambda tx: tx.emit(injected), actor=call.actor)
        return recalled

    @serves(recall.ListInjections)
    async def injected(self, _: Call, params: recall.ListInjections) -> recall.Injections:
        return await self._store.read(lambda db: injections.listed(db, params))

    async def run(self) -> None:
        await trio.to_thread.run_sync(
            self._tokens.load, self._config[TokenSettings], abandon_on_cancel=True
        )

    async def erase(self, erasure: Erasure) -> None:
        self._scopes = Scopes()

    def backlog(self) -> int:
        return int(self._tokens.state == "loading")

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {"token_counts": self._tokens.state}

    def ranked(
        self,
        db: apsw.Connection,
        where: Caller,
        params: recall.Recall,
        *,
        dropped_through: int | None = None,
    ) -> tuple[list[Ranked], Search]:
        """Also the search that found them. A plan says how far it has dropped its own session."""
        resolved = requests.resolve(where, params, dropped_through)
        reach = Reach(db, resolved, self._scopes)
        weights = learning.choose(db, where.settings).weights
        search = Search(reach, resolved.request, self._embedding, self._synonyms.current(), weights)
        return search.run(), search

    def _context(
        self, db: apsw.Connection, folder: Folder | None, params: recall.Recall
    ) -> tuple[Caller, recall.Recall]:
        where = callers.resolve(db, self._config.settings, params.session, folder)
        auto = where.settings[AutoRecallSettings]
        return where, requests.with_settings(params, auto) if params.auto else params

    def _local(self, db: apsw.Connection, folder: Folder | None, params: recall.Recall) -> _Local:
        where, params = self._context(db, folder, params)
        if not _wanted(where, params):
            return _Local(where, params, [], [], False)
        ranked, search = self.ranked(db, where, params)
        if ranked and where.settings[RankingSettings].mode == "shadow":
            self._compare(db, search, len(ranked))
        runners_up = _runners_up(search, ranked) if params.auto else []
        return _Local(where, params, ranked, runners_up, search.semantic)

    async def _with_bank(
        self, folder: Folder | None, params: recall.Recall, began: float
    ) -> tuple[Injected | None, recall.Recalled]:
        def prepare(db: apsw.Connection) -> Inquiry | None:
            asked = self._context(db, folder, params)
            if not _wanted(*asked):
                return None
            return self._remote.inquiry(db, requests.resolve(*asked), folder)

        inquiry, drawn = await self._store.read(prepare), Drawn()
        try:
            async with trio.open_nursery() as nursery:
                if inquiry:
                    nursery.start_soon(self._remote.draw, inquiry, began, drawn)
                local = await self._store.read(lambda db: self._local(db, folder, params))
        except* Refusal as refused:
            raise refused.exceptions[0] from None
        if inquiry and drawn.ranked:
            request = inquiry.resolved.request
            local.ranked = remote_ranking.merged(local.ranked, drawn.ranked, request)
        return await self._store.read(lambda db: self._recalled(db, local, drawn.reply))

    def _recalled(
        self, db: apsw.Connection, local: _Local, bank: Reply | None = None
    ) -> tuple[Injected | None, recall.Recalled]:
        where, params, ranked = local.where, local.params, local.ranked
        auto = where.settings[AutoRecallSettings]
        if params.auto and ranked:
            # After the cut, so that the same prompt does not dredge up what ranked lower.
            ranked = injections.not_yet_given(db, where, ranked)

        effort = EFFORTS[params.budget or "mid"]
        max_tokens = effort.tokens if params.max_tokens is None else params.max_tokens
        preamble = _preamble(auto) if params.auto else fence.PREAMBLE
        fitted = budget.fit(ranked, max_tokens, self._tokens.count, preamble, params.max_bytes)
        kept, tokens = fitted.kept, fitted.tokens
        hits = [
            replace(
                each.hit,
                score=round(each.score, 4),
                parts=_rounded(each.parts, 4) if params.explain else None,
            )
            for each in kept
        ]
        recalled = recall.Recalled(
            hits=hits, text=fitted.text, tokens=tokens, semantic=local.semantic, bank=bank
        )
        if not (params.auto and params.session and kept):
            return None, recalled
        items = [
            replace(each.identity, parts=_rounded(each.parts, 2), features=each.features)
            for each in kept
        ]
        return Injected(
            session=params.session,
            items=items,
            tokens=tokens,
            dense=local.semantic,
            runners_up=local.runners_up,
        ), recalled

    def _compare(self, db: apsw.Connection, search: Search, shown: int) -> None:
        if (model := learning.model(db, "trained")) and model.weights:
            field = search.leaders(shown + _SHADOWED)
            self.shadow.compare(model, field, shown, dense=search.semantic)


def _wanted(where: Caller, params: recall.Recall) -> bool:
    return where.settings[AutoRecallSettings].enabled or not params.auto


def _runners_up(search: Search, ranked: list[Ranked]) -> list[Features]:
    shown = [each.features for each in ranked]
    field = search.leaders(len(shown) + _RUNNERS_UP)
    return [features for features in field if features not in shown][:_RUNNERS_UP]


def _preamble(settings: AutoRecallSettings) -> str:
    today = f" Today is {datetime.now().astimezone():%A %Y-%m-%d}." if settings.date else ""
    return f"{settings.preamble}{today}".strip()


def _rounded(parts: dict[str, float], digits: int) -> dict[str, float]:
    return {name: round(value, digits) for name, value in parts.items()}
