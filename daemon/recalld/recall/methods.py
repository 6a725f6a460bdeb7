from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import apsw
import trio
from msgspec.structs import replace

from recalld import audience, tags
from recalld.bank import answers
from recalld.capability import Capability
from recalld.config import Config
from recalld.memory import queries as memories
from recalld.memory.mirror import Mirror
from recalld.observations import queries as observations
from recalld.projects.folders import Folder
from recalld.projects.methods import probe
from recalld.recall import budget, queries, question, remote_ranking
from recalld.recall.embedding import Embedding
from recalld.recall.events import Features, Given, Injected
from recalld.recall.learning import queries as learning
from recalld.recall.learning.settings import RankingSettings
from recalld.recall.learning.shadow import Shadow
from recalld.recall.remote import Drawn, Inquiry, Remote
from recalld.recall.rules import Ranked
from recalld.recall.scopes import Scopes
from recalld.recall.search import Request, Resolved, Search, memory_hit
from recalld.recall.settings import EFFORTS, AutoRecallSettings, RecallSettings
from recalld.server.calls import Call, serves
from recalld.sessions import briefing, context, evidence
from recalld.sessions.context import Context
from recalld.store.doom import Doom
from recalld.store.store import Store
from recalld.text import fence
from recalld.text.synonyms import SynonymFile
from recalld.text.tokens import TokenCounter, TokenSettings
from recalld_protocol import limits, recall
from recalld_protocol.bank import Reply
from recalld_protocol.entries import Hit
from recalld_protocol.errors import Refusal

_RUNNERS_UP = 3
_SHADOWED = 50


@dataclass
class _Local:
    """What the store itself found. `params` have the settings filled in."""

    where: Context
    params: recall.Recall
    ranked: list[Ranked]
    runners_up: list[Features]
    semantic: bool


class Recall(Capability):
    def __init__(
        self,
        store: Store,
        config: Config,
        mirror: Mirror,
        embedding: Embedding,
        tokens: TokenCounter,
        synonyms: SynonymFile,
        remote: Remote,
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
    async def injections(self, _: Call, params: recall.ListInjections) -> recall.Injections:
        def query(db: apsw.Connection) -> recall.Injections:
            logged = queries.injections(db, params.session)
            shown = [
                recall.Injection(
                    at, event.occasion, event.tokens, [_given(db, item, at) for item in event.items]
                )
                for at, event in logged[-params.limit :]
            ]
            return recall.Injections(shown, len(logged), sum(event.tokens for _, event in logged))

        return await self._store.read(query)

    async def run(self) -> None:
        await trio.to_thread.run_sync(
            self._tokens.load, self._config[TokenSettings], abandon_on_cancel=True
        )

    async def erase(self, doom: Doom) -> None:
        self._scopes.forget()

    def backlog(self) -> int:
        return int(self._tokens.state == "loading")

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {"token_counts": self._tokens.state}

    def ranked(
        self,
        db: apsw.Connection,
        where: Context,
        params: recall.Recall,
        *,
        dropped_through: int | None = None,
    ) -> tuple[list[Ranked], Search]:
        """Also the search that found them. A plan says how far it has dropped its own session."""
        resolved = _resolve(where, params, dropped_through)
        reach = queries.Reach(
            db,
            where,
            params.kinds or recall.USUAL_KINDS,
            resolved.tagged,
            params.as_of,
            auto=params.auto,
            after=params.after,
            before=params.before,
            dropped_through=dropped_through,
        )
        reach.narrow(self._scopes)
        search = Search(reach, resolved.request, self._embedding, self._synonyms.current())
        return search.run(), search

    def _context(
        self, db: apsw.Connection, folder: Folder | None, params: recall.Recall
    ) -> tuple[Context, recall.Recall]:
        where = context.resolve(db, self._config.settings, params.session, folder)
        auto = where.settings[AutoRecallSettings]
        return where, _with_settings(params, auto) if params.auto else params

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
            return self._remote.inquiry(db, _resolve(*asked), folder) if _wanted(*asked) else None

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
            given = _already_given(db, where)
            ranked = [each for each in ranked if _name(each.identity) not in given]

        effort = EFFORTS[params.budget or "mid"]
        max_tokens = effort.tokens if params.max_tokens is None else params.max_tokens
        preamble = _preamble(auto) if params.auto else fence.PREAMBLE
        kept, text, tokens = (
            budget.fit(ranked, max_tokens, self._tokens.count, preamble, params.max_bytes)
            if ranked
            else ([], "", 0)
        )
        hits = [
            replace(
                each.hit,
                score=round(each.score, 4),
                parts=_rounded(each.parts, 4) if params.explain else None,
            )
            for each in kept
        ]
        recalled = recall.Recalled(
            hits=hits, text=text, tokens=tokens, semantic=local.semantic, bank=bank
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


def _wanted(where: Context, params: recall.Recall) -> bool:
    return where.settings[AutoRecallSettings].enabled or not params.auto


def _resolve(where: Context, params: recall.Recall, dropped_through: int | None = None) -> Resolved:
    auto = where.settings[AutoRecallSettings]
    effort = EFFORTS[params.budget or "mid"]
    limit = params.limit or effort.hits
    query_chars = auto.query_chars if params.auto else limits.QUERY_CHARS_MAX
    candidates = effort.candidates if params.budget else max(effort.candidates, limit)
    request = Request(
        queries=question.focus(params.query, query_chars),
        limit=limit,
        candidates=where.settings[RecallSettings].candidates or candidates,
        as_of=params.as_of,
        auto=params.auto,
        audience=audience.of(where.settings, params.provider),
        familiar=where.session.num if where.session and dropped_through else 0,
    )
    tagged = tags.make_filter(
        params.tags, params.tags_match or "all_strict", params.tag_groups or (), where.automatic
    )
    return Resolved(where, params, request, tagged, query_chars)


def _runners_up(search: Search, ranked: list[Ranked]) -> list[Features]:
    shown = [each.features for each in ranked]
    field = search.leaders(len(shown) + _RUNNERS_UP)
    return [features for features in field if features not in shown][:_RUNNERS_UP]


def _with_settings(params: recall.Recall, settings: AutoRecallSettings) -> recall.Recall:
    """The settings of automatic recall, for whatever the request leaves open."""
    defaults = {
        "budget": settings.budget,
        "max_tokens": settings.max_tokens,
        "kinds": list(settings.kinds),
        "tags": settings.tags,
        "tags_match": settings.tags_match,
        "tag_groups": settings.tag_groups,
    }
    return replace(
        params, **{name: value for name, value in defaults.items() if getattr(params, name) is None}
    )


def _preamble(settings: AutoRecallSettings) -> str:
    today = f" Today is {datetime.now().astimezone():%A %Y-%m-%d}." if settings.date else ""
    return f"{settings.preamble}{today}".strip()


def _already_given(db: apsw.Connection, where: Context) -> set[tuple[object, ...]]:
    if not where.session_id:
        return set()
    logged = queries.injections(
        db, where.session_id, where.session.compactions if where.session else 0
    )
    return {_name(item) for _, event in logged for item in event.items if not item.brief}


def _name(item: Given) -> tuple[object, ...]:
    return item.id, item.revision, item.key, item.remote, item.observation


def _given(db: apsw.Connection, item: Given, at: datetime) -> Hit:
    if item.remote:
        hit = Hit(
            text="(Its text is kept only in the bank.)",
            kind="fact",
            at=at,
            id=item.remote,
            labels=[answers.LABEL],
        )
    elif item.observation:
        found = observations.latest(db, item.observation)
        erased = Hit(text="(It was erased.)", kind="observation", at=at, id=item.observation)
        hit = observations.hit(db, found) if found else erased
    elif item.id:
        memory = memories.require(db, item.id, item.revision)
        hit = memory_hit(db, memory, memory.content[: evidence.EXCERPT_CHARS])
    elif item.brief:
        hit = briefing.cited(db, item.brief, item.key or "")
    else:
        hit = evidence.opening_of(db, item.key or "")
    return replace(
        hit,
        labels=hit.labels if item.state == "given" else [item.state],
        score=round(sum(item.parts.values()), 2) if item.parts else None,
        parts=item.parts or None,
    )


def _rounded(parts: dict[str, float], digits: int) -> dict[str, float]:
    return {name: round(value, digits) for name, value in parts.items()}
