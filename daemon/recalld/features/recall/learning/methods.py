import hashlib
from collections.abc import Callable, Sequence
from functools import partial

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.recall import queries as recalled
from recalld.features.recall import ranker
from recalld.features.recall.events import Given
from recalld.features.recall.learning import fitting, lookups, promotion, queries, tables
from recalld.features.recall.learning.events import Contender, Demoted, Judged, Promoted, Trained
from recalld.features.recall.learning.settings import RankingSettings
from recalld.features.recall.methods import Recall
from recalld.features.sessions import queries as sessions
from recalld_protocol import limits, ranking, recall
from recalld_protocol.common import Write
from recalld_protocol.errors import Refusal
from recalld_protocol.privacy import USER

RIVALS_MAX = 10
_LOOKUP_CANDIDATES = 100


class Learning(Service):
    def __init__(self, store: Store, config: Config, recall: Recall) -> None:
        self._store = store
        self._config = config
        self._recall = recall

    @serves(ranking.Feedback)
    async def feedback(self, call: Call, params: ranking.Feedback) -> ranking.Labels:
        folder = await probe(call.sent.cwd)
        asked = _asked(params.query)

        def judge(db: apsw.Connection) -> Judged:
            # The hits may have changed since, and the earlier verdict is still the one to replace.
            occasion = tables.occasion(asked, params.session)
            if earlier := queries.standing(db, occasion, _cited(db, params.hit)):
                return replace(earlier, verdict=params.verdict, session=params.session)
            return (
                self._searched(call, folder, params, db) if params.query else _injected(params, db)
            )

        judged = replace(await self._store.read(judge), asked=asked)

        def decide(tx: Transaction) -> ranking.Labels:
            tx.emit(judged)
            return queries.counts(tx.db)

        return await self._store.write(call.actor, params, decide)

    @serves(ranking.ListVerdicts)
    async def verdicts(self, _call: Call, params: ranking.ListVerdicts) -> ranking.Verdicts:
        occasion = tables.occasion(_asked(params.query), params.session)
        return ranking.Verdicts(await self._store.read(lambda db: queries.judgements(db, occasion)))

    @serves(ranking.GetRanking)
    async def status(self, _call: Call, _params: ranking.GetRanking) -> ranking.Ranking:
        return await self._store.read(self._status)

    @serves(ranking.Train)
    async def train(self, call: Call, params: ranking.Train) -> ranking.Ranking:
        settings = self._config[RankingSettings]
        labels = await self._store.read(lambda db: queries.labels(db, settings.max_labels))
        labels = [label for label in labels if label.rivals]
        if len(labels) < settings.min_labels:
            raise Refusal(
                "limit",
                f"Training needs {settings.min_labels} verdicts on hits that had rivals,"
                f" and has {len(labels)}.",
                "Add more with `recall feedback`.",
            )
        weights, checks = await trio.to_thread.run_sync(_fitted, labels)
        trained = Trained(
            weights=weights,
            checksum=promotion.checksum(weights),
            base=promotion.checksum(ranker.WEIGHTS),
            labels=len(labels),
            checks=[*checks, await self._look_up(weights)],
        )
        return await self._change(call, params, lambda tx: tx.emit(trained))

    @serves(ranking.Promote)
    async def promote(self, call: Call, params: ranking.Promote) -> ranking.Ranking:
        def decide(tx: Transaction) -> None:
            if not (model := queries.model(tx.db, "trained")):
                raise Refusal("not_found", "No model is trained.", "Run `recall ranking train`.")
            if model.problem:
                hint = "Add more feedback, then run `recall ranking train`."
                raise Refusal("forbidden", f"The model is not promoted. {model.problem}", hint)
            tx.emit(Promoted(checksum=model.checksum))

        return await self._change(call, params, decide)

    @serves(ranking.Demote)
    async def demote(self, call: Call, params: ranking.Demote) -> ranking.Ranking:
        return await self._change(call, params, lambda tx: tx.emit(Demoted()))

    async def _change(
        self, call: Call, params: Write[ranking.Ranking], decide: Callable[[Transaction], None]
    ) -> ranking.Ranking:
        return await self._store.write_and_show(
            call.actor, params, decide, type(None), lambda db, _: self._status(db)
        )

    def _status(self, db: apsw.Connection) -> ranking.Ranking:
        reason = queries.choose(db, self._config.settings).reason
        trained = queries.model(db, "trained")
        return ranking.Ranking(
            mode=self._config[RankingSettings].mode,
            in_use="shipped" if reason else "learned",
            reason=reason,
            labels=queries.counts(db),
            shipped={name: list(pair) for name, pair in ranker.WEIGHTS.items()},
            trained=trained,
            promoted=queries.model(db, "promoted"),
            shadow=self._recall.shadow.counts(trained),
        )

    def _searched(
        self, call: Call, folder: Folder | None, params: ranking.Feedback, db: apsw.Connection
    ) -> Judged:
        where = callers.resolve(db, self._config.settings, params.session, folder)
        asked = recall.Recall(
            query=params.query or "",
            provider=call.provider,
            limit=limits.RECALL_HITS_MAX,
            kinds=params.kinds,
            tags=params.tags,
            as_of=params.as_of,
            after=params.after,
            before=params.before,
        )
        ranked, search = self._recall.ranked(db, where, asked)
        shown = [Contender(_item(each.identity), each.features) for each in ranked]
        if judged := _judged(db, params, shown, dense=search.semantic):
            return judged
        hint = "Give the query, and the folder or session, of the search that showed it."
        raise Refusal("not_found", "That query does not find this hit.", hint)

    async def _look_up(self, weights: ranker.Weights) -> ranking.GateCheck:
        def ranks(query: str, db: apsw.Connection) -> list[float]:
            where = callers.resolve(db, self._config.settings, None, None)
            _, search = self._recall.ranked(db, where, recall.Recall(query=query, provider=USER))
            field = search.leaders(_LOOKUP_CANDIDATES)
            return [
                lookups.reciprocal_rank(field, each, dense=search.semantic)
                for each in (ranker.WEIGHTS, weights)
            ]

        questions = await self._store.read(lookups.questions, background=True)
        ranked = [await self._store.read(partial(ranks, q), background=True) for q in questions]
        found = [pair for pair in ranked if any(pair)]
        return promotion.compared(
            "identifier_lookups", [pair[0] for pair in found], [pair[1] for pair in found]
        )


def _fitted(
    labels: Sequence[Judged],
) -> tuple[dict[str, tuple[float, float]], list[ranking.GateCheck]]:
    pairs = fitting.pairs(labels)
    return fitting.shifted(fitting.fit(pairs)), promotion.held_out(pairs)


def _injected(params: ranking.Feedback, db: apsw.Connection) -> Judged:
    for _, event in reversed(recalled.injections(db, params.session or "")):
        shown = [Contender(_item(each), each.features) for each in event.items if each.features]
        shown += [Contender(None, features) for features in event.runners_up]
        if judged := _judged(db, params, shown, dense=event.dense):
            return judged
    raise Refusal(
        "not_found",
        f"This hit was not recalled into the session {params.session}.",
        "`recall injected` shows what was. For the hit of a search, give its query.",
    )


def _judged(
    db: apsw.Connection, params: ranking.Feedback, shown: Sequence[Contender], *, dense: bool
) -> Judged | None:
    item = _cited(db, params.hit)
    if not (hit := next((each for each in shown if each.item == item), None)):
        return None
    leading = " ".join(each.item or "" for each in shown[:RIVALS_MAX])
    return Judged(
        question=hashlib.sha256(leading.encode()).hexdigest()[:16],
        verdict=params.verdict,
        hit=hit,
        rivals=[each for each in shown if each is not hit][:RIVALS_MAX],
        dense=dense,
        session=params.session,
    )


def _asked(query: str | None) -> int | None:
    typed = " ".join((query or "").casefold().split())
    return int.from_bytes(hashlib.sha256(typed.encode()).digest()[:2]) if query else None


def _cited(db: apsw.Connection, hit: ranking.Cited) -> str:
    if hit.id:
        return hit.id
    session = sessions.require(db, hit.session or "")
    return sessions.at_position(db, session, sessions.position_of(db, session, hit.entry or ""))[1]


def _item(given: Given) -> str | None:
    return given.id or given.key or given.observation
