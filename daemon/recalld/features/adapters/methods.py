import os
from datetime import UTC, datetime

import apsw

from recalld.core.config import Config, Settings
from recalld.core.privacy import audience, markers
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.adapters import eligibility
from recalld.features.adapters.settings import ContinuationSettings, KvReuseSettings
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries
from recalld_protocol import adapters
from recalld_protocol.errors import Refusal


class Adapters(Service):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._instance = os.urandom(8).hex()

    @serves(adapters.Negotiate)
    async def negotiate(self, _: Call, params: adapters.Negotiate) -> adapters.AdapterTerms:
        settings, model = self._config.settings, params.model
        reader = audience.of(settings, model.provider)
        if params.contract != adapters.CONTRACT:
            raise Refusal(
                "conflict",
                f"The adapter keeps contract {params.contract}, the daemon {adapters.CONTRACT}.",
                "Update the older of the two, then run `recall restart`.",
            )
        kept = await self._store.read(lambda db: _kept(db, settings, params.session))
        continuation = settings[ContinuationSettings]
        objections = {
            "continuation": eligibility.against_continuation(continuation, model, kept=kept),
            "kv_reuse": eligibility.against_kv_reuse(
                settings[KvReuseSettings], model, local=reader.local
            ),
        }
        allowed = [level for level in markers.LEVELS if reader.allows(level)]
        return adapters.AdapterTerms(
            instance=self._instance,
            policy=" ".join((reader.floor, *allowed)),
            allowed=allowed,
            capabilities={
                name: eligibility.permit(name, version, objections.get(name))
                for name, version in params.capabilities.items()
            },
            max_age_ms=continuation.max_age_seconds * 1000,
            retry=continuation.retry,
        )


def _kept(db: apsw.Connection, settings: Settings, session: str) -> bool:
    about = queries.require(db, session).about
    try:
        terms = retention_terms.terms(db, settings, about)
    except Refusal:
        return False
    return terms.retained and not terms.pause_at(datetime.now(UTC))
