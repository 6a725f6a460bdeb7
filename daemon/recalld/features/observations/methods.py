from typing import Any, get_args

import apsw
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.callers.callers import Caller
from recalld.features.observations import queries
from recalld.features.observations.events import Dismissed, Observed, Position
from recalld.features.projects.methods import probe
from recalld_protocol import observations
from recalld_protocol.common import Empty
from recalld_protocol.errors import Refusal


class Observations(Service):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config

    @serves(observations.GetObservation)
    async def get(
        self, call: Call, params: observations.GetObservation
    ) -> observations.Observation:
        reader = audience.of_listing(self._config.settings, call.provider)

        def query(db: apsw.Connection) -> observations.Observation:
            bindings = _bindings(Caller(self._config.settings, everywhere=True), id=params.id)
            found = list(queries.select(db, f"WHERE id = :id AND +{queries.VISIBLE}", bindings))
            if not found:
                raise _not_found(params.id)
            if not reader.allows(found[0].classification):
                raise audience.too_high()
            return _shown(db, found[0], reader)

        return await self._store.read(query)

    @serves(observations.DismissObservation)
    async def dismiss(self, call: Call, params: observations.DismissObservation) -> Empty:
        def decide(tx: Transaction) -> Empty:
            if not (found := queries.latest(tx.db, params.id)):
                raise _not_found(params.id)
            said = queries.statements_of(tx.db, found)
            places = tuple(Position(key, number) for key, (number, _) in said.items())
            tx.emit(Dismissed(id=found.id, sentences=places))
            return Empty()

        return await self._store.write(call.actor, params, decide)

    @serves(observations.ListObservations)
    async def list_observations(
        self, call: Call, params: observations.ListObservations
    ) -> observations.Observations:
        folder = await probe(params.cwd)
        reader = audience.of_listing(self._config.settings, call.provider)
        kinds = sql.as_json(params.kinds or get_args(observations.DerivedKind))

        def query(db: apsw.Connection) -> observations.Observations:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            found = queries.select(
                db,
                f"WHERE kind IN (SELECT value FROM json_each(:kinds)) AND +{queries.VISIBLE}"
                " ORDER BY at DESC, num DESC",
                _bindings(where, kinds=kinds),
            )
            allowed = (each for each in found if reader.allows(each.classification))
            taken, following = page(allowed, params.offset, params.limit)
            return observations.Observations(
                [_shown(db, each, reader) for each in taken], following
            )

        return await self._store.read(query)


def _not_found(id: str) -> Refusal:
    message = f"There is no observation {id}."
    return Refusal("not_found", message, "`recall observations` lists them.")


def _bindings(where: Caller, **more: Any) -> dict[str, Any]:
    return {**where.bindings, "as_of": None, **more}


def _shown(db: apsw.Connection, found: Observed, reader: Audience) -> observations.Observation:
    def quoted(text: str) -> str:
        return reader.quoted(text, found.classification) or audience.PLACEHOLDER

    said = {key: quoted(text) for key, (_, text) in queries.statements_of(db, found).items()}
    return observations.Observation(
        id=found.id,
        kind=found.kind,
        text=quoted(found.text),
        at=found.at,
        support=found.support,
        sources=[
            replace(queries.citation(db, source), text=said.get(source.key))
            for source in found.sources
        ],
        earlier=[replace(each, text=quoted(each.text)) for each in found.earlier],
        tags=list(found.tags),
        classification=found.classification,
        model=found.model,
    )
