"""Scores for the plans that were made, and for those that other settings would have made."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import apsw
import trio

from recalld.core.config import Config, Settings
from recalld.core.server.calls import Call, Router, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.callers import callers as places
from recalld.features.context import engine, quality
from recalld.features.context.branches import Branch
from recalld.features.context.engine import Engine, OffDisk, Workspace
from recalld.features.context.quality import Assessed, Item
from recalld.features.context.settings import ContextSettings
from recalld.features.recall.learning import queries as learning
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import queries
from recalld_protocol import context
from recalld_protocol.errors import Refusal
from recalld_protocol.quality import GetQuality, Quality, Replay, Replayed, ScoredPlan, Variant


class PlanQuality(Service):
    def __init__(
        self, store: Store, config: Config, router: Router, planning: Engine, unstored: Unstored
    ) -> None:
        self._store = store
        self._config = config
        self._router = router
        self._engine = planning
        self._unstored = unstored

    @serves(GetQuality)
    async def score(self, call: Call, params: GetQuality) -> Quality:
        listing = context.ListManifests(session=params.session, limit=params.limit)
        manifests = [
            await self._router.invoke(call, context.GetManifest(id=each.id))
            for each in (await self._router.invoke(call, listing)).manifests
        ]
        held = {each.session: OffDisk.of(self._unstored, each.session) for each in manifests}

        def query(db: apsw.Connection) -> list[Assessed]:
            verdicts = {session: learning.verdicts(db, session) for session in held}
            branches = {session: Branch() for session in held}
            return [
                _scored(db, each, branches[id], held[id], verdicts[id], quality.named(each))
                for each, id in ((each, each.session) for each in manifests)
                if each.detailed and _still_there(db, each, held[id])
            ]

        plans = await self._store.read(query)
        shown = [ScoredPlan(p.manifest.id, p.manifest.session, p.scores) for p in plans]
        return Quality(quality.assessment(plans), shown)

    @serves(Replay)
    async def replay(self, _: Call, params: Replay) -> Replayed:
        deadline = trio.current_time() + params.timeout_ms / 1000
        replay = await self._store.read(
            partial(
                _Replay,
                self._engine,
                self._config.settings,
                OffDisk.of(self._unstored, params.session),
                params,
            )
        )
        steps: list[list[Assessed]] = []
        for leaf in replay.leaves[: params.limit]:
            if trio.current_time() >= deadline:
                break
            steps.append(await self._store.read(partial(replay.step, leaf), background=True))
        sides = range(len(params.variants))
        return Replayed(
            variants=[quality.assessment([step[side] for step in steps]) for side in sides],
            calls=len(replay.leaves),
        )


class _Replay:
    """It has workspaces of its own, so that the session's next real plan is as it would be."""

    def __init__(
        self,
        planning: Engine,
        settings: Settings,
        held: OffDisk,
        params: Replay,
        db: apsw.Connection,
    ) -> None:
        session = queries.require(db, params.session)
        in_force = places.settings_of(db, settings, session.about).settings
        self._engine = planning
        self._held = held
        self._params = params
        self._sides = [(each, _varied(in_force, each), Workspace()) for each in params.variants]
        self._branch = Branch()
        self._verdicts = learning.verdicts(db, params.session)
        nodes = engine.branch_of(db, session, None, Branch(), held).nodes
        self.leaves = [a.id for a, b in pairwise(nodes) if a.role != b.role == "assistant"]

    def step(self, leaf: str, db: apsw.Connection) -> list[Assessed]:
        manifests = []
        for variant, settings, space in self._sides:
            asked = context.MakePlan(
                session=self._params.session,
                model=variant.model,
                overhead_tokens=self._params.overhead_tokens,
                leaf=leaf,
                mode="managed",
            )
            own = settings[ContextSettings]
            manifests.append(self._engine.plan(db, settings, asked, space, self._held, own=own)[1])
        # What one side found, the other could have sent.
        at_hand = set[Item]().union(*map(quality.named, manifests))
        return [
            _scored(db, each, self._branch, self._held, self._verdicts, at_hand)
            for each in manifests
        ]


def _scored(
    db: apsw.Connection,
    manifest: context.Manifest,
    stored: Branch,
    held: OffDisk,
    verdicts: dict[Item, bool],
    at_hand: set[Item],
) -> Assessed:
    session = queries.require(db, manifest.session)
    branch = engine.branch_of(db, session, manifest.leaf, stored, held)
    return quality.scored(manifest, branch.nodes, verdicts, at_hand)


def _still_there(db: apsw.Connection, manifest: context.Manifest, held: OffDisk) -> bool:
    """A manifest outlives the entries that retention held only in memory."""
    if any(arrival.id == manifest.leaf for arrival in held.arrivals):
        return True
    try:
        queries.position_of(db, queries.require(db, manifest.session), manifest.leaf or "")
    except Refusal:
        return False
    return True


def _varied(settings: Settings, variant: Variant) -> Settings:
    for name, value in variant.settings.items():
        table, _, key = name.partition(".")
        varied = settings.with_tables({table: {key: value}}, "file")
        mistakes: Sequence[str] = varied.warnings[len(settings.warnings) :]
        if table != ContextSettings.table and name != "ranking.mode":
            mistakes = [f"{name} cannot be varied."]
        if mistakes:
            hint = "A replay varies the keys of [context], and ranking.mode."
            raise Refusal("invalid_params", mistakes[0].removesuffix(" It is ignored."), hint)
        settings = varied
    return settings
