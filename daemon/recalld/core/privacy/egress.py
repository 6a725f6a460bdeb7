"""Screening results for the provider that they are meant for."""

from typing import Any

import trio

from recalld.core.config import Config
from recalld.core.privacy import markers
from recalld.core.privacy.audience import of
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld_protocol import privacy


class Egress(Service):
    def __init__(self, config: Config) -> None:
        self._config = config

    def screen(self, provider: str, result: Any) -> Any:
        audience = of(self._config.settings, provider)
        return result if audience.person else audience.screened(result)

    @serves(privacy.GetClearance)
    async def clearance(self, _: Call, params: privacy.GetClearance) -> privacy.Clearance:
        audience = of(self._config.settings, params.provider)
        allowed = [level for level in markers.LEVELS if audience.allows(level)]
        return privacy.Clearance(local=audience.local, allowed=allowed)

    @serves(privacy.Check)
    async def check(self, _: Call, params: privacy.Check) -> privacy.Checked:
        audience = of(self._config.settings, params.provider)
        clean = await trio.to_thread.run_sync(audience.screened, params.payload)
        changed = clean != params.payload
        return privacy.Checked(changed=changed, payload=clean if changed else None)
