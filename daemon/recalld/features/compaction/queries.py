from collections.abc import Sequence
from typing import Any

import apsw
import msgspec

from recalld.core.privacy.audience import Audience
from recalld.core.store import sql
from recalld.features.compaction import sections
from recalld.features.compaction.events import Summarised
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import BranchEntry, Session
from recalld.features.sessions.tables import position_by_key
from recalld_protocol.compaction import SummaryNode

_summaries = msgspec.json.Decoder(Summarised)


def between(db: apsw.Connection, session: Session, first: str, last: str) -> list[BranchEntry]:
    """From one key through another."""
    return sessions.climb(
        db, session, *(position_by_key(db, session.num, key) for key in (last, first))
    )


def find(db: apsw.Connection, id: str) -> Summarised | None:
    event = db.execute("SELECT event FROM summaries WHERE id = ?", (id,)).get
    return _summaries.decode(event) if event else None


def best_prefix(
    db: apsw.Connection, session: Session, positions: Sequence[int], audience: Audience
) -> Summarised | None:
    """Of the summaries by a model that `audience` may have, the one that reaches furthest.

    `positions` are those of a branch from its root, with 0 for an entry that is not stored.
    """
    rows: list[Any] = db.execute(
        """
        SELECT u.event, m.position FROM summaries u
        JOIN entries e ON e.key = u.last JOIN members m ON m.entry = e.num AND m.session = ?
        WHERE u.session = ? AND u.modelled ORDER BY m.position DESC, u.num DESC
        """,
        (session.num, session.about.session),
    ).fetchall()
    for event, position in rows:
        summary = _summaries.decode(event)
        # Only a path from the root has as many entries as stand up to its end.
        count = summary.cover.entries
        covers = count <= len(positions) and positions[count - 1] == position
        if covers and audience.allows(summary.classification):
            return summary
    return None


def entry_id(db: apsw.Connection, session: Session, key: str) -> str:
    return sessions.at_position(db, session, position_by_key(db, session.num, key))[2]


def nodes(
    db: apsw.Connection, session: Session, audience: Audience, only: str | None = None
) -> list[SummaryNode]:
    rows: list[Any] = db.execute(
        "SELECT at, event FROM summaries WHERE session = ? AND coalesce(id = ?, 1) ORDER BY num",
        (session.about.session, only),
    ).fetchall()
    return [
        SummaryNode(
            id=summary.id,
            session=summary.session,
            at=sql.moment(at),
            first=entry_id(db, session, summary.cover.first),
            last=entry_id(db, session, summary.cover.last),
            entries=summary.cover.entries,
            children=list(summary.cover.children),
            level=summary.cover.level,
            classification=summary.classification,
            model=summary.model,
            fallback=summary.fallback,
            unverified=summary.unverified,
            text=audience.quoted(sections.render(summary.sections), summary.classification),
        )
        for at, event in rows
        if (summary := _summaries.decode(event))
    ]
