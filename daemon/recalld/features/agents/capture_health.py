"""Whether recording works: a followed transcript can stall while all else looks well."""

from datetime import UTC, datetime, timedelta

import apsw

from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.features.agents import queries
from recalld.features.capture import sources
from recalld.features.capture.files import size_of
from recalld.features.capture.follower import Follower, ReadFailure
from recalld.features.sessions import queries as sessions
from recalld_protocol import agents

# A harness's new kind of bookkeeping line comes among entries. A new format comes in a run.
_MISSED_LINES_MIN = 10
_REPORTED_FOR = timedelta(days=7)


class CaptureHealth(Service):
    def __init__(self, store: Store, follower: Follower) -> None:
        self._store = store
        self._follower = follower
        self._announced: set[str] = set()

    @serves(agents.GetCapture)
    async def status(self, _call: Call, _params: agents.GetCapture) -> agents.Capture:
        await self._follower.catch_up()
        return agents.Capture(await self._store.read(queries.captures), await self._stalls())

    async def news(self) -> list[str]:
        """One line for the user, the first time that a session starts after a stall."""
        stalls = await self._stalls()
        new = [stall for stall in stalls if stall.path not in self._announced]
        self._announced = {stall.path for stall in stalls}
        return [
            f"Recording has stalled: {s.path}: {s.cause}. Run `recall doctor`." for s in new[:1]
        ]

    async def _stalls(self) -> list[agents.Stall]:
        failures = self._follower.failures()

        def query(db: apsw.Connection) -> list[agents.Stall]:
            since = sql.micros(datetime.now(UTC) - _REPORTED_FOR)
            found = {file.path: (file.session, failure) for file, failure in failures}
            for read in sources.misunderstood(db, _MISSED_LINES_MIN, since):
                cause = f"its last {read.missed} lines are of no known shape"
                hint = "Upgrade recalld, then run `recall import --again` on the file."
                found.setdefault(read.path, (read.session, ReadFailure(cause, hint)))
            return [_stall(db, path, *each) for path, each in found.items()]

        return await self._store.read(query)


def _stall(db: apsw.Connection, path: str, session: str, failure: ReadFailure) -> agents.Stall:
    read = sources.progress(db, path)
    stored = sessions.find(db, session)
    return agents.Stall(
        path=path,
        harness=stored.about.harness if stored else "unknown",
        cause=failure.cause,
        hint=failure.hint,
        backlog_bytes=max(0, size_of(path) - (read.offset if read else 0)),
        backlog_lines=read.missed if read else 0,
        captured_at=queries.captured_at(db, session),
    )
