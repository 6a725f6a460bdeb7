from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config, Settings
from recalld.core.privacy import audience, markers
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.features.callers import callers as places
from recalld.features.capture.files import size_of
from recalld.features.capture.follower import Follower
from recalld.features.capture.intake import Intake
from recalld.features.capture.loading import Reading
from recalld.features.compaction.methods import Compactor
from recalld.features.context import artifacts, engine, messages, profiles
from recalld.features.context.branches import Branch
from recalld.features.context.diagnostics import Diagnostics, without_lines
from recalld.features.context.engine import Engine, OffDisk, Workspace
from recalld.features.context.settings import ContextSettings
from recalld.features.memory.mirror import Mirror
from recalld.features.retention import exclusions, retention_terms
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import purging, queries
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.queries import Session
from recalld.features.tombstones import tombstones
from recalld_protocol import context
from recalld_protocol.errors import Refusal

_SESSIONS_KEPT = 16


@dataclass
class _Desk:
    """`made_for` names all that would make what it has worked out wrong."""

    made_for: object = None
    space: Workspace = field(default_factory=Workspace)
    lock: trio.Lock = field(default_factory=trio.Lock)
    read_again: bool = False
    cut: str | None = None


class Contexts(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        planning: Engine,
        mirror: Mirror,
        follower: Follower,
        intake: Intake,
        unstored: Unstored,
        compactor: Compactor,
        derived: Path,
    ) -> None:
        self._store = store
        self._config = config
        self._engine = planning
        self._mirror = mirror
        self._follower = follower
        self._intake = intake
        self._unstored = unstored
        self._compactor = compactor
        self._diagnostics = Diagnostics(derived / "diagnostics.json")
        self._desks: dict[str, _Desk] = {}

    @serves(context.MakePlan)
    async def plan(self, _: Call, params: context.MakePlan) -> context.Plan:
        await self._follower.catch_up(params.session)
        await self._mirror.sync()
        desk = self._desks[params.session] = self._desks.pop(params.session, _Desk())
        if len(self._desks) > _SESSIONS_KEPT:
            del self._desks[next(iter(self._desks))]
        async with desk.lock:
            plan, manifest = await self._plan(params, desk)
        self._diagnostics.keep(manifest)
        cuts = [line.through for line in manifest.included if line.category == "summaries"]
        if plan.managed and cuts and cuts[-1] and cuts[-1] != desk.cut:
            desk.cut = cuts[-1]
            self._compactor.wish(params.session, desk.cut, params.model.provider)
        return plan

    @serves(context.GetManifest)
    async def manifest(self, _: Call, params: context.GetManifest) -> context.Manifest:
        if params.id:
            return self._require(params.id)
        if found := self._diagnostics.of(params.session):
            return found[-1]
        whose = f" for the session {params.session}" if params.session else ""
        raise Refusal(
            "not_found", f"No plan is on record{whose}.", "Plans are made for pi and for adapters."
        )

    @serves(context.ListManifests)
    async def manifests(self, _: Call, params: context.ListManifests) -> context.Manifests:
        found = self._diagnostics.of(params.session)[-params.limit :]
        return context.Manifests([without_lines(manifest) for manifest in found])

    @serves(context.ReportUsage)
    async def usage(self, _: Call, params: context.ReportUsage) -> context.Calibration:
        manifest = self._require(params.manifest)
        tokens = params.input_tokens + params.cache_read_tokens + params.cache_write_tokens
        self._diagnostics.report(manifest, tokens, params.cache_read_tokens)
        return self._diagnostics.calibration(manifest.model, manifest.estimator)

    @serves(context.GetProfile)
    async def profile(self, _: Call, params: context.GetProfile) -> context.Profile:
        where, estimator = await self._store.read(
            lambda db: (
                places.resolve(db, self._config.settings, params.session, None),
                self._engine.estimator,
            )
        )
        settings = where.settings[ContextSettings]
        calibration = self._diagnostics.calibration(params.model, estimator)
        return context.Profile(
            limits=profiles.limits(
                settings, params.model, calibration.ratio if settings.calibrate else 1
            ),
            calibration=calibration,
            overrides=profiles.patterns(settings, params.model),
        )

    @serves(context.SearchArtifact)
    async def search_artifact(
        self, call: Call, params: context.SearchArtifact
    ) -> context.ArtifactMatches:
        reader = audience.of(self._config.settings, call.provider)
        held, id = OffDisk.of(self._unstored, params.session), artifacts.entry_of(params.artifact)

        def query(db: apsw.Connection) -> context.ArtifactMatches:
            branch = engine.branch_of(db, queries.require(db, params.session), None, Branch(), held)
            named = [messages.body_of(node.blocks(db)) for node in branch.nodes if node.id == id]
            if not named:
                message = f"The session's active branch has no artifact {params.artifact[:80]}."
                raise Refusal("not_found", message, "Give the reference exactly as it was written.")
            for texts in named:
                if artifacts.name_of(id, "\n".join(texts)) == params.artifact:
                    text = "\n".join(map(reader.masked, texts))
                    found = artifacts.search(text, params.query, params.line)
                    for match in () if reader.person else found.matches:
                        match.text = markers.marked(match.text, markers.level_of(text))
                    return found
            message = "The stored text does not have the hash of this reference."
            raise Refusal("conflict", message, "Use the reference from the latest plan.")

        return await self._store.read(query)

    async def erase(self, erasure: Erasure) -> None:
        self._desks.clear()
        self._diagnostics.forget_manifests()

    async def stop(self) -> None:
        self._diagnostics.save()

    async def _plan(
        self, params: context.MakePlan, desk: _Desk
    ) -> tuple[context.Plan, context.Manifest]:
        settings, held = self._config.settings, OffDisk.of(self._unstored, params.session)
        ratios = {
            name: self._diagnostics.calibration(params.model, name).ratio
            for name in ("exact", "estimated")
        }

        def query(db: apsw.Connection) -> tuple[context.Plan, context.Manifest] | str:
            session = queries.require(db, params.session)
            in_memory = any(each.id == params.leaf for each in held.arrivals)
            leaf_erased = params.leaf and not in_memory and purging.lacks(db, session, params.leaf)
            if leaf_erased or tombstones.among(db, SESSIONS, [params.session]):
                # The host still has the erased messages, and its agent must not lose the thread.
                whole = replace(params, leaf=None)
                return self._engine.plan(
                    db, settings, whole, Workspace(), OffDisk(held.arrivals, None, session.size)
                )
            withheld, last_after = exclusions.extent(db, session)
            lost = withheld > sum(bool(each.content) for each in held.arrivals)
            if lost and not desk.read_again and size_of(path := session.about.path or ""):
                return path
            desk.read_again &= lost
            known = held
            if lost and not (desk.read_again and _stores(db, settings, session)):
                known = OffDisk(held.arrivals, held.leaf, last_after)
            estimator = self._engine.estimator
            made_for = (settings, estimator, self._store.writer.rebuilds)
            if desk.made_for != made_for:
                desk.made_for, desk.space = made_for, Workspace()
            return self._engine.plan(db, settings, params, desk.space, known, ratios[estimator])

        if not isinstance(outcome := await self._store.read(query), str):
            return outcome
        # A restart forgot what retention held in memory, but the transcript still has it.
        desk.read_again = True
        self._unstored.forget(params.session)
        await self._intake.read(Reading(outcome, live=True, session=params.session, afresh=True))
        return await self._plan(params, desk)

    def _require(self, id: str) -> context.Manifest:
        if manifest := self._diagnostics.find(id):
            return manifest
        raise Refusal("not_found", f"There is no manifest {id}.", "Only the latest are kept.")


def _stores(db: apsw.Connection, settings: Settings, session: Session) -> bool:
    return retention_terms.terms(db, settings, session.about).stores(datetime.now(UTC))
