"""After an upgrade, going through the transcripts that an earlier edition read."""

import structlog

from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.capture import rereading, sources
from recalld.features.capture.intake import Intake

logger = structlog.get_logger()


class Rereader(Service):
    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._intake = intake
        self._paths: list[str] = []

    async def start(self) -> None:
        self._paths = await self._store.read(
            lambda db: [
                each.path for each in sources.all_progress(db) if rereading.is_outdated(each)
            ]
        )

    async def run(self) -> None:
        """A file that is missing or unreadable is tried again at the next start."""
        if self._paths:
            # Like an import, it has other background work wait for its end.
            with self._store.imports.running():
                await self._reread_all()

    async def _reread_all(self) -> None:
        while self._paths:
            try:
                await self._intake.bring_up_to_date(self._paths[-1])
            except Exception:
                logger.exception("a transcript could not be read again")
            self._paths.pop()

    def backlog(self) -> int:
        return len(self._paths)
