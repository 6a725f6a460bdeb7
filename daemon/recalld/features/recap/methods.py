from datetime import UTC, datetime, timedelta

import apsw
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.privacy import audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld.features.recap import questions, timeline, wording
from recalld.features.recap.period import Period
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import recall, worklog
from recalld_protocol.entries import Hit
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
        after = _start(params.after, params.before)

        def query(db: apsw.Connection) -> worklog.WorkDone:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            period = Period(db, self._holds, where, after, sql.micros_if_any(params.before))
            shown, following = page(period.worked(), params.offset, params.limit)
            projects: dict[str | None, worklog.ProjectWork] = {}
            told = [(period.done(each, wording.FOR_PEOPLE), each) for each in shown]
            for done, worked in sorted(told, key=lambda pair: pair[0].at, reverse=True):
                blank = worklog.ProjectWork(
                    project=done.project, name=worked.project, done=[], open=[]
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

    @serves(worklog.GetTimeline)
    async def list_episodes(self, call: Call, params: worklog.GetTimeline) -> worklog.Timeline:
        audience.of_listing(self._config.settings, call.provider)
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> worklog.Timeline:
            where = callers.resolve(db, self._config.settings, None, folder)
            return timeline.read(db, where, params)

        return await self._store.read(query)

    async def answer(self, _: Call, asked: recall.Recall) -> list[Hit] | None:
        """For "what did I do yesterday?": each session in short, with what it left open."""
        if not questions.asks_for_recap(asked.query):
            return None
        folder, only_open = await probe(asked.cwd), questions.asks_only_what_is_open(asked.query)
        after, before = _start(asked.after, asked.before), sql.micros_if_any(asked.before)

        def query(db: apsw.Connection) -> list[Hit]:
            where = callers.resolve(db, self._config.settings, asked.session, folder)
            period = Period(db, self._holds, where, after, before)
            told = (period.in_short(each, only_open=only_open) for each in period.worked())
            hits, more = page(filter(None, told), 0, asked.limit or 1)
            hits.sort(key=lambda hit: hit.at, reverse=True)
            # The budget may cut the list short, and the reader should know that.
            if not only_open and (count := period.session_count() if more else len(hits)) > 1:
                hits[0] = replace(hits[0], labels=[*hits[0].labels, f"latest of {count} sessions"])
            return hits

        return await self._store.read(query)


def _start(after: datetime | None, before: datetime | None) -> int:
    return (
        sql.micros(after)
        if after
        else max(0, sql.micros(before or datetime.now(UTC)) - _USUAL_MICROS)
    )
