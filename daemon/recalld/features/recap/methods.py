from datetime import UTC, datetime, timedelta

import apsw

from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.privacy import audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld.features.recap import wording
from recalld.features.recap.period import Period
from recalld.features.sessions import description
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import worklog
from recalld_protocol.errors import Refusal

_USUAL_MICROS = timedelta(days=7) // timedelta(microseconds=1)


class Recaps(Service):
    def __init__(self, store: Store, config: Config, holds: Holds) -> None:
        self._store = store
        self._config = config
        self._holds = holds

    @serves(worklog.Recap)
    async def recap(self, call: Call, params: worklog.Recap) -> worklog.WorkDone:
        audience.of_listing(self._config.settings, call.provider)
        if params.after and params.before and params.after >= params.before:
            message = "The period ends before it starts."
            raise Refusal("invalid_params", message, "Give the earlier time as after.")
        folder = await probe(params.cwd)
        week_ago = max(0, sql.micros(params.before or datetime.now(UTC)) - _USUAL_MICROS)
        after = sql.micros(params.after) if params.after else week_ago

        def query(db: apsw.Connection) -> worklog.WorkDone:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            period = Period(db, self._holds, where, after, sql.micros_if_any(params.before))
            shown, following = page(period.worked(), params.offset, params.limit)
            projects: dict[str | None, worklog.ProjectWork] = {}
            told = [(period.done(each, wording.FOR_PEOPLE), each) for each in shown]
            for done, worked in sorted(told, key=lambda pair: pair[0].at, reverse=True):
                name = description.automatic_tags(worked.session.about).get("project", "")
                blank = worklog.ProjectWork(
                    project=done.project, name=name.partition(":")[2] or None, done=[], open=[]
                )
                own = projects.setdefault(done.project, blank)
                own.done.append(done)
                own.open += filter(None, [period.left_open(worked.session)])
            return worklog.WorkDone(
                after=sql.moment(after),
                before=params.before,
                projects=list(projects.values()),
                next_offset=following,
                latest=None if shown else sql.moment_if_any(period.latest_earlier()),
            )

        return await self._store.read(query)
