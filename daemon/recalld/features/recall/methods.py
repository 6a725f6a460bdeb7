from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy import audience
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
from recalld.features.episodes import prompts
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.recall import (
    automatic,
    budget,
    direct,
    injections,
    outdated,
    quotes,
    remote_source,
    requests,
    statements,
)
from recalld.features.recall.caches import Caches
from recalld.features.recall.events import Features, Injected
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.learning import queries as learning
from recalld.features.recall.learning.settings import RankingSettings
from recalld.features.recall.learning.shadow import Shadow
from recalld.features.recall.reach import Reach
from recalld.features.recall.remote_source import RemoteQuery, RemoteSource, Send
from recalld.features.recall.requests import Resolved
from recalld.features.recall.search import Search
from recalld.features.recall.settings import EFFORTS, AutoRecallSettings
from recalld_protocol import recall
from recalld_protocol.errors import Refusal

_RUNNERS_UP = 3
_SHADOWED = 50
_SIFTED = 20


@dataclass
class Found:
    """What one snapshot gave for a request. `params` have the settings filled in.

    `earlier` is what the session has been given, and `remote` may still be under way.
    `sources` are the texts that hits which may be injected are quoted from.
    """

    where: Caller
    params: recall.Recall
    ranked: list[Ranked] = field(default_factory=list)
    runners_up: list[Features] = field(default_factory=list)
    semantic: bool = False
    earlier: list[Injected] = field(default_factory=list)
    remote: RemoteQuery | None = None
    sources: dict[Ranked, str] = field(default_factory=dict)


class Recall(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        mirror: Mirror,
        embedding: Embeddings,
        tokens: TokenCounter,
        synonyms: SynonymFile,
    ) -> None:
        self._store = store
        self._config = config
        self._mirror = mirror
        self._embedding = embedding
        self._tokens = tokens
        self._synonyms = synonyms
        self.remote: RemoteSource | None = None
        self.answerers: list[direct.Answerer] = []
        self._caches = Caches(store)
        self._tasks = automatic.Tasks()
        self.shadow = Shadow()

    @serves(recall.Recall)
    async def answer(self, call: Call, params: recall.Recall) -> recall.Recalled:
        params = replace(params, provider=call.provider)
        listed, params = await direct.answered(self.answerers, call, params)
        async with remote_source.sending() as send:
            folder = await probe(params.cwd)
            await self._mirror.sync()

            def query(db: apsw.Connection) -> Found:
                where = callers.resolve(db, self._config.settings, params.session, folder)
                if listed:
                    cleared = audience.of(where.settings, params.provider).screened(listed)
                    return Found(where, params, direct.in_order(cleared))
                return self.find(db, where, params, send, folder=folder)

            found = await self._store.read(query)
        injected, recalled = await self.choose(found)
        await self.log_given(call, [injected] if injected else [])
        return recalled

    @serves(recall.ListInjections)
    async def injected(self, _: Call, params: recall.ListInjections) -> recall.Injections:
        return await self._store.read(lambda db: injections.listed(db, params))

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._caches.keep_warm)
            await trio.to_thread.run_sync(
                self._tokens.load, self._config[TokenSettings], abandon_on_cancel=True
            )

    async def erase(self, erasure: Erasure) -> None:
        self._caches.clear()

    def backlog(self) -> int:
        return (self._tokens.state == "loading") + self._caches.backlog()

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
        reach = Reach(db, resolved, self._caches.current())
        weights = learning.choose(db, where.settings).weights
        search = Search(reach, resolved.request, self._embedding, self._synonyms.current(), weights)
        return search.run(), search

    def find(
        self,
        db: apsw.Connection,
        where: Caller,
        params: recall.Recall,
        send: Send,
        *,
        folder: Folder | None = None,
        unlogged: Sequence[Injected] = (),
    ) -> Found:
        """All that a recall reads. `unlogged` is given to the session along with its result."""
        if params.auto:
            params = requests.with_settings(params, where.settings[AutoRecallSettings])
            params = replace(params, query=prompts.typed(params.query))
        if not _wanted(where, params):
            return Found(where, params)
        remote = (
            self.remote.query(db, requests.resolve(where, params), folder) if self.remote else None
        )
        if remote:
            send(remote)
        ranked, search = self.ranked(db, where, _searched(params))
        if ranked and where.settings[RankingSettings].mode == "shadow":
            self._compare(db, search, len(ranked))
        found = Found(where, params, ranked, semantic=search.semantic, remote=remote)
        if params.auto:
            found.earlier = [*injections.in_context(db, where), *unlogged]
            found.ranked = self._unasked(db, requests.resolve(where, params), found)
            found.runners_up = _runners_up(search, ranked) if found.ranked or remote else []
            found.sources = {each: injections.source_of(db, each.identity) for each in found.ranked}
        outdated.mark(db, where, folder, found.ranked, hurried=params.auto)
        return found

    async def choose(self, found: Found) -> tuple[Injected | None, recall.Recalled]:
        """The hits that fit, once any remote query has ended, and what to log if they are given."""
        if found.ranked or found.remote:
            return await trio.to_thread.run_sync(self._chosen, found)
        return self._chosen(found)

    async def log_given(self, call: Call, events: Sequence[Injected]) -> None:
        # What a hook has stopped waiting for was not given.
        if events and call.peer.outbox.peer_reads():
            # On a full disk the text is still worth giving, at the risk of a repeat.
            with suppress(Refusal):
                await self._store.maintain(lambda tx: tx.emit(*events), actor=call.actor)

    def _unasked(self, db: apsw.Connection, resolved: Resolved, found: Found) -> list[Ranked]:
        kept = statements.sifted(db, resolved.params.query, found.ranked)
        if "entry" in (resolved.params.kinds or ()):
            work = automatic.earlier_work(db, resolved, found.earlier, self._tasks, self._embedding)
            told = "\n".join(each.hit.text for each in work)
            kept = [each for each in kept if each.hit.id or each.hit.text not in told] + work
        return kept[: resolved.request.limit]

    def _chosen(self, found: Found) -> tuple[Injected | None, recall.Recalled]:
        where, params, remote = found.where, found.params, found.remote
        ranked = remote.merged(found.ranked) if remote else found.ranked
        auto = where.settings[AutoRecallSettings]
        if params.auto and ranked:
            # After the cut, so that the same prompt does not dredge up what ranked lower.
            ranked = injections.not_yet_given(found.earlier, ranked)

        effort = EFFORTS[params.budget or "mid"]
        max_tokens = effort.tokens if params.max_tokens is None else params.max_tokens
        if params.auto and params.session:
            max_tokens = automatic.tokens_allowed(max_tokens, found.earlier)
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
            hits=hits,
            text=fitted.text,
            tokens=tokens,
            semantic=found.semantic,
            bank=remote.reply if remote else None,
        )
        if not (params.auto and params.session and kept):
            return None, recalled
        items = [
            replace(
                each.identity,
                parts=_rounded(each.parts, 2),
                features=each.features,
                quote=quotes.of(each.hit.text, found.sources[each])
                if each in found.sources
                else None,
            )
            for each in kept
        ]
        return Injected(
            session=params.session,
            items=items,
            tokens=tokens,
            dense=found.semantic,
            runners_up=found.runners_up,
        ), recalled

    def _compare(self, db: apsw.Connection, search: Search, shown: int) -> None:
        if (model := learning.model(db, "trained")) and model.weights:
            leaders = search.leaders(shown + _SHADOWED)
            self.shadow.compare(model, leaders, shown, dense=search.semantic)


def _wanted(where: Caller, params: recall.Recall) -> bool:
    return not params.auto or bool(params.query and where.settings[AutoRecallSettings].enabled)


def _searched(params: recall.Recall) -> recall.Recall:
    """Unasked, single entries are sought only for a short prompt, and then many are sifted."""
    if not params.auto or "entry" not in (kinds := params.kinds or []):
        return params
    if statements.wanted_by(params.query):
        return replace(params, limit=max(params.limit or 0, _SIFTED))
    return replace(params, kinds=[kind for kind in kinds if kind != "entry"] or kinds)


def _runners_up(search: Search, ranked: list[Ranked]) -> list[Features]:
    shown = [each.features for each in ranked]
    leaders = search.leaders(len(shown) + _RUNNERS_UP)
    return [features for features in leaders if features not in shown][:_RUNNERS_UP]


def _preamble(settings: AutoRecallSettings) -> str:
    today = f" Today is {datetime.now().astimezone():%A %Y-%m-%d}." if settings.date else ""
    return f"{settings.preamble}{today}".strip()


def _rounded(parts: dict[str, float], digits: int) -> dict[str, float]:
    return {name: round(value, digits) for name, value in parts.items()}
