"""Reading the work of a period, on one snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass

import apsw
from msgspec.structs import replace

from recalld.features.agents import handoff
from recalld.features.briefs import briefs
from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.episodes import work
from recalld.features.episodes.work import Span
from recalld.features.history import evidence
from recalld.features.recap import wording
from recalld.features.recap.wording import Room, Task
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol.entries import Hit

_SUCCESSORS_MAX = 20


@dataclass(frozen=True)
class Worked:
    session: Session
    tasks: list[Task]

    @property
    def project(self) -> str | None:
        tag = description.automatic_tags(self.session.about).get("project", "")
        return tag.partition(":")[2] or None


class Period:
    def __init__(
        self, db: apsw.Connection, holds: Holds, where: Caller, after: int, before: int | None
    ) -> None:
        self._db = db
        self._holds = holds
        self._where = where
        self._after = after
        self._before = 2**62 if before is None else before

    def worked(self) -> Iterator[Worked]:
        """The latest session first. What a fork has copied counts once."""
        spans: dict[int, list[Span]] = {}
        for span in work.during(self._db, self._where, self._after, self._before):
            spans.setdefault(span.session, []).append(span)
        seen = set[int]()
        for num, own in spans.items():
            session = sessions.by_number(self._db, num)
            tasks: list[Task] = [
                [
                    turn
                    for turn in work.turns(self._db, session, span)
                    if turn.ended >= self._after
                    and turn.began < self._before
                    and turn.entry not in seen
                ]
                for span in sorted(own, key=lambda each: each.first)
            ]
            seen.update(turn.entry for task in tasks for turn in task)
            # A request that got nowhere is worth a line only if it is all that there is.
            if tasks := list(filter(wording.tells_something, tasks)) or [*filter(None, tasks)][-1:]:
                yield Worked(session, tasks)

    def done(self, worked: Worked, room: Room) -> Hit:
        text = wording.done(worked.tasks, room)
        cited = worked.tasks[-1][-1].result.cited
        return evidence.cite(self._db, worked.session, cited, text, text)

    def in_short(self, worked: Worked, *, only_open: bool) -> Hit | None:
        left = self.left_open(worked.session)
        if only_open and not left:
            return None
        hit = self.done(worked, wording.FOR_SEARCH)
        place = [f"project {worked.project}"] * bool(self._where.everywhere and worked.project)
        hit = replace(hit, labels=[*place, *(left or hit).labels])
        return replace(hit, text=f"{hit.text}\n{left.text}") if left else hit

    def session_count(self) -> int:
        spans = work.during(self._db, self._where, self._after, self._before)
        return len({each.session for each in spans})

    def left_open(self, session: Session) -> Hit | None:
        """If it ended unfinished within the period, and no later session has taken it up."""
        if session.flushed < session.size or (session.updated_at or 0) >= self._before:
            return None
        material = briefs.material(self._db, session, session.policy)
        if not material.unfinished or not (text := wording.left_open(material)):
            return None
        clause = """
            WHERE project IS ? AND updated_at > ? AND spawner IS NULL AND NOT excluded
            ORDER BY updated_at LIMIT ?
        """
        hit = evidence.cite(self._db, session, session.leaf or session.size, text, text)
        later = sessions.select(
            self._db, clause, (hit.project, session.updated_at, _SUCCESSORS_MAX)
        )
        if self._holds.is_held(self._db, session.about.session):
            return replace(hit, labels=[*hit.labels, "at work"])
        return None if handoff.is_taken_up(self._db, session, material, list(later)) else hit

    def latest_earlier(self) -> int | None:
        query = f"""
            SELECT max(p.at) FROM sessions s JOIN episode_spans p ON p.session = s.num
            WHERE p.at < :after AND NOT s.excluded AND s.author IS NULL AND {IN_PROJECT}
        """
        at: int | None = self._db.execute(query, {**self._where.bindings, "after": self._after}).get
        return at
