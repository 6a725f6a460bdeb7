"""Finding the work that a session left unfinished in a worktree, and that nobody has taken up."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import apsw

from recalld.core.store import sql
from recalld.features.agents import queries
from recalld.features.briefs import brief, briefs
from recalld.features.briefs.brief import Material
from recalld.features.callers.callers import Caller
from recalld.features.episodes import queries as episodes
from recalld.features.episodes import topics
from recalld.features.recall import queries as recall
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds

FRESH_FOR = timedelta(days=7)

_SESSIONS_MAX = 10
_SESSIONS_MAX_WHEN_ASKED = 30
_SUCCESSOR_ENTRIES = 100
_SETTLED_MAX = 10_000
_SHARED_TOPICS_MIN = 2
_PROMPT_CHARS = 300

_GO_ON = (
    r"(?:continue|resume|carry on|go on|keep going|finish|pick (?:\w+ )?up"
    r"|take (?:\w+ )?(?:up|over))"
)
_NAMES_EARLIER_WORK = re.compile(
    rf"\b{_GO_ON}\b.{{0,40}}\b(?:(?:last|previous|other|earlier) (?:agent|session)|unfinished)\b"
    r"|\bwhere\b.{1,30}\b(?:left off|stopped)\b|\bwhere were we\b"
    r"|\bwhat (?:was|were) (?:we|i|the (?:last|previous|other) \w+) (?:doing|working on)\b",
    re.IGNORECASE,
)
_ONLY_GO_ON = re.compile(
    rf"\W*(?:(?:yes|yeah|ok|okay|sure|please|let['’]?s)\W+)*{_GO_ON}"
    r"(?: (?:with|it|that|this|the|work|task|please|up))*\W*",
    re.IGNORECASE,
)


def is_asked_for(prompt: str, *, opens_session: bool) -> bool:
    """Later in a session, a bare "continue" means that session's own work."""
    prompt = prompt[:_PROMPT_CHARS]
    return bool(
        _NAMES_EARLIER_WORK.search(prompt) or (opens_session and _ONLY_GO_ON.fullmatch(prompt))
    )


class Handoffs:
    def __init__(self, holds: Holds) -> None:
        self._holds = holds
        # Sessions, as they then were, that are finished or taken up. Each is read only once.
        self._settled: set[tuple[object, ...]] = set()

    def find(
        self, db: apsw.Connection, root: str, where: Caller, *, asked: bool
    ) -> tuple[Session, Material] | None:
        """The latest such session. A stale one is found only when it is `asked` for."""
        asker = where.session_id
        since = 0 if asked else sql.micros(datetime.now(UTC) - FRESH_FOR)
        limit = _SESSIONS_MAX_WHEN_ASKED if asked else _SESSIONS_MAX
        recent = queries.latest_in_worktree(db, root, where, since, limit)
        if len(self._settled) > _SETTLED_MAX:
            self._settled.clear()
        for index, session in enumerate(recent):
            about = session.about
            state = (about.session, session.size, session.leaf, session.updated_at, session.policy)
            if state in self._settled or about.excluded or session.flushed < session.size:
                continue
            if about.session == asker or self._holds.is_held(db, about.session):
                continue
            material = briefs.material(db, session, session.policy)
            # The asker's own prompt may be the very request for it.
            later = [each for each in recent[:index] if each.about.session != asker]
            if material.unfinished and not is_taken_up(db, session, material, later):
                return session, _with_inherited(db, session, material, recent[index + 1 :])
            self._settled.add(state)
        return None


def was_given(db: apsw.Connection, brief_of: Session, to: str) -> bool:
    logged = recall.injections(db, to)
    return any(item.brief == brief_of.about.session for _, event in logged for item in event.items)


def is_taken_up(db: apsw.Connection, left: Session, work: Material, later: list[Session]) -> bool:
    """By a successor that edits its files, is asked for the same, or is told to go on with it."""
    editors = (
        {num for nums in episodes.editors(db, work.edited).values() for num in nums}
        if later
        else set()
    )
    for session in later:
        given = was_given(db, left, session.about.session)
        if not given and (session.started_at or 0) < (left.updated_at or 0):
            if session.about.parent == left.about.session:
                return True
            continue
        own = briefs.material(db, session, recent=_SUCCESSOR_ENTRIES)
        if session.num in editors or not set(own.edited).isdisjoint(work.edited):
            return True
        if _same_task(work, own) or (given and _goes_on(own)):
            return True
    return False


def _with_inherited(
    db: apsw.Connection, session: Session, own: Material, earlier: list[Session]
) -> Material:
    """A session that began with "go on" does not name the task. The one before it does."""
    if not is_asked_for(own.goal.partition(" (after ")[0], opens_session=True):
        return own
    for index, each in enumerate(earlier):
        if each.flushed and not each.about.excluded and was_given(db, each, session.about.session):
            material = briefs.material(db, each, each.policy, each.flushed)
            before = _with_inherited(db, each, material, earlier[index + 1 :])
            if not _ONLY_GO_ON.fullmatch(own.goal):
                own = replace(own, requests=[*own.requests, own.goal])
            return brief.continued(before, own)
    return own


def _goes_on(successor: Material) -> bool:
    first = successor.goal.partition(" (after ")[0]
    return is_asked_for(first, opens_session=True) or any(
        is_asked_for(each, opens_session=False) for each in successor.requests
    )


def _same_task(work: Material, successor: Material) -> bool:
    wanted = [topics.of(each) for each in (work.goal, *work.requests[:1], *work.open)]
    return any(
        len(one & other) >= max(_SHARED_TOPICS_MIN, min(len(one), len(other)) / 2)
        for other in map(topics.of, (successor.goal, *successor.requests))
        for one in wanted
    )
