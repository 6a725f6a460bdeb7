from dataclasses import dataclass
from typing import Literal

import apsw
import msgspec

from recalld.core.config import Settings
from recalld.core.store import sql
from recalld.features.recall import ranker
from recalld.features.recall.learning import promotion
from recalld.features.recall.learning.events import Judged, Trained
from recalld.features.recall.learning.settings import RankingSettings
from recalld_protocol.ranking import Cited, Judgement, Labels, RankingModel

Stage = Literal["trained", "promoted"]

_DAMAGED = "It cannot be read."
_JUDGED_FOR = "judged_for j JOIN labels USING (question, item) WHERE asked = ? AND j.session = ?"


@dataclass(frozen=True)
class Choice:
    """The weights to rank by, and why if they are the shipped ones."""

    weights: ranker.Weights
    reason: str | None = None


def choose(db: apsw.Connection, settings: Settings) -> Choice:
    if (mode := settings[RankingSettings].mode) != "active":
        return Choice(ranker.WEIGHTS, f"The mode is {mode}.")
    if not (promoted := model(db, "promoted")):
        return Choice(ranker.WEIGHTS, "No model is promoted.")
    if promoted.problem:
        return Choice(ranker.WEIGHTS, f"The promoted model is set aside. {promoted.problem}")
    return Choice(promoted.weights)


def model(db: apsw.Connection, stage: Stage) -> RankingModel | None:
    if not (
        row := db.execute("SELECT at, event FROM ranking_models WHERE stage = ?", (stage,)).get
    ):
        return None
    at = sql.moment(row[0])
    try:
        event = msgspec.json.decode(row[1], type=Trained)
    except msgspec.DecodeError:
        return RankingModel(checksum="", at=at, labels=0, weights={}, checks=[], problem=_DAMAGED)
    return RankingModel(
        checksum=event.checksum,
        at=at,
        labels=event.labels,
        weights={name: list(pair) for name, pair in promotion.weights_of(event).items()},
        checks=event.checks,
        problem=promotion.problem(event),
    )


def labels(db: apsw.Connection, limit: int) -> list[Judged]:
    """The newest verdicts that stand."""
    rows = db.execute("SELECT event FROM labels ORDER BY seq DESC LIMIT ?", (limit,))
    return [msgspec.json.decode(event, type=Judged) for (event,) in rows]


def standing(db: apsw.Connection, occasion: tuple[int, str], item: str) -> Judged | None:
    query = f"SELECT event FROM {_JUDGED_FOR} AND item = ?"
    event = db.execute(query, (*occasion, item)).get
    return msgspec.json.decode(event, type=Judged) if event else None


def judgements(db: apsw.Connection, occasion: tuple[int, str]) -> list[Judgement]:
    """An entry is cited once for each session that holds it."""
    rows = db.execute(
        f"""
        SELECT item, s.id, m.id, verdict FROM (SELECT item, verdict FROM {_JUDGED_FOR})
        LEFT JOIN entries e ON e.key = unhex(item)
        LEFT JOIN members m ON m.entry = e.num LEFT JOIN sessions s ON s.num = m.session
        """,
        occasion,
    )
    return [
        Judgement(Cited(session=holder, entry=id) if id else Cited(id=item), verdict)
        for item, holder, id, verdict in rows
    ]


def counts(db: apsw.Connection) -> Labels:
    total, useful, questions = db.execute(
        "SELECT count(*), count(*) FILTER (WHERE verdict = 'useful'), count(DISTINCT question)"
        " FROM labels"
    ).get
    return Labels(useful=useful, irrelevant=total - useful, questions=questions)


def verdicts(db: apsw.Connection, session: str) -> dict[str | tuple[str, str], bool]:
    """Whether the session last called it useful, by a memory's id or an entry's session and id."""
    rows = db.execute(
        """
        SELECT l.item, s.id, m.id, l.verdict = 'useful' FROM labels l
        LEFT JOIN entries e ON e.key = unhex(l.item)
        LEFT JOIN members m ON m.entry = e.num LEFT JOIN sessions s ON s.num = m.session
        WHERE l.session = ? ORDER BY l.seq
        """,
        (session,),
    )
    return {(holder, id) if id else item: bool(useful) for item, holder, id, useful in rows}
