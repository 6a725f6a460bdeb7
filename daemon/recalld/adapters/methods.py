import os
from datetime import UTC, datetime

import apsw

from recalld import audience
from recalld.adapters import rules
from recalld.adapters.settings import ContinuationSettings, KvReuseSettings
from recalld.capability import Capability
from recalld.config import Config, Settings
from recalld.server.calls import Call, serves
from recalld.sessions import keeping, queries
from recalld.store.store import Store
from recalld.text import markers
from recalld_protocol import adapters
from recalld_protocol.errors import Refusal


class Adapters(Capability):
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
            "continuation": rules.against_continuation(continuation, model, kept=kept),
            "kv_reuse": rules.against_kv_reuse(
                settings[KvReuseSettings], model, local=reader.local
            ),
        }
        allowed = [level for level in markers.LEVELS if reader.allows(level)]
        return adapters.AdapterTerms(
            instance=self._instance,
            policy=" ".join((reader.floor, *allowed)),
            allowed=allowed,
            capabilities={
                name: rules.permit(name, version, objections.get(name))
                for name, version in params.capabilities.items()
            },
            max_age_ms=continuation.max_age_seconds * 1000,
            retry=continuation.retry,
        )


def _kept(db: apsw.Connection, settings: Settings, session: str) -> bool:
    about = queries.require(db, session).about
    try:
        terms = keeping.terms(db, settings, about)
    except Refusal:
        return False
    return terms.retained and not terms.pause_at(datetime.now(UTC))
