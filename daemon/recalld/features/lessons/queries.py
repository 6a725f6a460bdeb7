from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import apsw

from recalld.core.store import sql
from recalld.features.callers.callers import Caller
from recalld.features.lessons import grouping, mentions
from recalld.features.lessons.grouping import Group, Said, Shelf
from recalld.features.memory import queries as memories
from recalld.features.projects import queries as projects
from recalld.features.sessions import description, handles
from recalld.features.sessions import queries as sessions
from recalld_protocol.errors import Refusal
from recalld_protocol.lessons import Lesson, LessonEvidence
from recalld_protocol.memory import Memory

_EVIDENCE_MAX = 5
_MEMORIES_COMPARED = 2000
_MEMORY_CHARS_COMPARED = 400

# Whole projects, since a part of one may lack the mention by which a lesson was settled.
_ASKED_FOR = """
    :everywhere OR coalesce(s.project, '') IN (
        SELECT coalesce(project, '') FROM sessions, json_each(:projects)
        WHERE value IN (coalesce(project, ''), folder)
    )
"""


def open_lessons(db: apsw.Connection, where: Caller) -> list[Group]:
    """Best first. Those that are settled, or that a memory already says, are left out."""
    found = []
    for project, said in _said(db, _ASKED_FOR, where.bindings).items():
        proposed = grouping.proposed(grouping.groups(said))
        known = Shelf(_remembered(db, project) if proposed else ())
        found += [
            each
            for each in proposed
            if not is_settled(db, each) and not known.covers(each.lead.mention.words)
        ]
    return sorted(found, key=lambda each: (-each.score, -each.evidence[0].at, each.id))


def require(db: apsw.Connection, id: str) -> Group:
    """Any of a lesson's mentions names it, so an id that was listed stays good as it grows."""
    same_project = """
        coalesce(s.project, '') IN (
            SELECT coalesce(project, '') FROM lesson_mentions x JOIN sessions ON num = x.session
            WHERE x.id = ?
        )
    """
    for said in _said(db, same_project, (id,)).values():
        for group in grouping.groups(said):
            if group.evidence and id in group.ids:
                return group
    raise Refusal("not_found", f"There is no lesson {id}.", "`recall lessons` lists them.")


def is_settled(db: apsw.Connection, group: Group) -> bool:
    query = "SELECT 1 FROM json_each(?) JOIN settled_mentions s ON s.id = value LIMIT 1"
    return bool(db.execute(query, (sql.as_json(group.ids),)).get)


def accepted_as(db: apsw.Connection, group: Group) -> Memory | None:
    """The memory that it became, while that is active."""
    query = "SELECT DISTINCT memory FROM json_each(?) JOIN settled_mentions s ON s.id = value"
    ids = [id for (id,) in db.execute(query, (sql.as_json(group.ids),)) if id]
    found = (memories.find(db, id) for id in ids)
    return next((each for each in found if each and each.status == "active"), None)


def shown(db: apsw.Connection, group: Group) -> Lesson:
    lead = group.lead
    about = sessions.require(db, lead.session).about
    cited = [lead, *(each for each in group.evidence if each is not lead)][:_EVIDENCE_MAX]
    return Lesson(
        id=group.id,
        kind=lead.mention.kind,
        text=lead.mention.text,
        becomes="fact" if lead.mention.kind == "command" else "rule",
        project=description.project_of(about),
        project_name=about.local_name or about.folder_name,
        support=len(group.evidence),
        at=sql.moment(group.evidence[0].at),
        evidence=[_evidence(db, each) for each in cited],
    )


def _evidence(db: apsw.Connection, said: Said) -> LessonEvidence:
    query = """
        SELECT m.id FROM members m JOIN sessions s ON s.num = m.session
        WHERE m.entry = ? AND s.id = ?
    """
    return LessonEvidence(
        text=said.mention.quote,
        session=said.session,
        entry=db.execute(query, (said.entry, said.session)).get,
        handle=handles.of(db, said.entry),
        at=sql.moment(said.at),
        context=sessions.require(db, said.session).about.extra_context or None,
    )


def _said(db: apsw.Connection, condition: str, bindings: Any) -> dict[str | None, list[Said]]:
    """By project. A fork's copy of a mention is the same mention."""
    rows = db.execute(
        f"""
        SELECT s.project, l.mention, l.id, s.id, l.entry, e.at,
            l.current AND m.active AND NOT s.excluded AS stands
        FROM sessions s CROSS JOIN lesson_mentions l ON l.session = s.num
        CROSS JOIN entries e ON e.num = l.entry
        CROSS JOIN members m ON (m.entry, m.session) = (l.entry, s.num)
        WHERE {condition} ORDER BY stands DESC, s.num
        """,
        bindings,
    )
    found: defaultdict[str | None, dict[str, Said]] = defaultdict(dict)
    for project, mention, id, session, entry, at, stands in rows:
        if id not in found[project]:
            found[project][id] = Said(mentions.decode(mention), id, session, entry, at, stands)
    return {project: list(said.values()) for project, said in found.items()}


def _remembered(db: apsw.Connection, project: str | None) -> Iterator[mentions.Words]:
    """What the project's rules, pins and latest facts say."""
    rows = db.execute(
        """
        SELECT CAST(record AS TEXT) ->> 'content' FROM memories
        WHERE current AND status = 'active'
            AND (scope = 'global'
                OR scope = 'project' AND project IN (SELECT value FROM json_each(?)))
        ORDER BY kind = 'fact', num DESC LIMIT ?
        """,
        (sql.as_json([project, *projects.merged_ids(db, project)]), _MEMORIES_COMPARED),
    )
    return (mentions.words_of(text) for (text,) in rows if len(text) <= _MEMORY_CHARS_COMPARED)
