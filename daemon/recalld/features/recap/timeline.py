"""Episodes one by one, and how many there were when."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, partial

import apsw

from recalld.core.paging import page
from recalld.core.store import sql
from recalld.features.callers.callers import Caller
from recalld.features.episodes import work
from recalld.features.episodes.work import Span
from recalld.features.history import evidence
from recalld.features.recap import wording
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions
from recalld_protocol.worklog import Activity, Episode, GetTimeline, Timeline

_QUARTER_MICROS = timedelta(minutes=15) // timedelta(microseconds=1)
_ACTIVITY_MICROS = timedelta(weeks=26) // timedelta(microseconds=1)


def read(db: apsw.Connection, where: Caller, params: GetTimeline) -> Timeline:
    spans, before = work.fruitful(db, where), sql.micros_if_any(params.before)
    earlier = (span for span in spans if before is None or span.at < before)
    shown, following = page(earlier, params.offset, params.limit)
    return Timeline(
        episodes=[_episode(db, span) for span in shown],
        next_offset=following,
        activity=_activity(db, spans),
    )


def _episode(db: apsw.Connection, span: Span) -> Episode:
    session = sessions.by_number(db, span.session)
    turns = work.turns(db, session, span)
    result = wording.main_turn(turns).result
    commits = list(dict.fromkeys(each.subject for turn in turns for each in turn.commits))
    return Episode(
        session=session.about.session,
        entry=evidence.cite(db, session, result.cited, "", "").entry or "",
        at=sql.moment(span.at),
        project=description.project_of(session.about),
        harness=session.about.harness,
        branch=session.about.branch,
        request=result.request,
        conclusion=wording.conclusion(result, commits, wording.FOR_PEOPLE.conclusion_chars),
        commits=list(filter(None, commits)),
        files=[path for path, _ in wording.files(turns).most_common()],
    )


def _activity(db: apsw.Connection, spans: Sequence[Span]) -> list[Activity]:
    session = cache(partial(sessions.by_number, db))
    counts = Counter(
        (span.at - span.at % _QUARTER_MICROS, description.project_of(session(span.session).about))
        for span in reversed(spans)
        if span.at > spans[0].at - _ACTIVITY_MICROS
    )
    return [Activity(sql.moment(at), project, count) for (at, project), count in counts.items()]
