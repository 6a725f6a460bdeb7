import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.events import Exchange, Projection, Stamp
from recalld.features.recall.learning.events import Demoted, Judged, Promoted, Trained

# `judged_for` leads to a verdict from its query (`asked`) or its injection's session (`asked` -1).
_SCHEMA = """
CREATE TABLE labels (
    question TEXT NOT NULL,
    item TEXT NOT NULL,
    verdict TEXT NOT NULL,
    session TEXT,
    seq INTEGER NOT NULL,
    event BLOB NOT NULL,
    PRIMARY KEY (question, item)
);
CREATE TABLE judged_for (
    asked INTEGER NOT NULL,
    session TEXT NOT NULL,
    item TEXT NOT NULL,
    question TEXT NOT NULL,
    PRIMARY KEY (asked, session, item)
) WITHOUT ROWID;
CREATE TABLE ranking_models (stage TEXT PRIMARY KEY, at INTEGER NOT NULL, event BLOB NOT NULL);
"""


def occasion(asked: int | None, session: str | None) -> tuple[int, str]:
    """The start of a key of `judged_for`."""
    return (-1, session or "") if asked is None else (asked, "")


def _judged(db: apsw.Connection, event: Judged, stamp: Stamp) -> None:
    key = event.question, event.hit.item
    if event.verdict == "none":
        db.execute("DELETE FROM labels WHERE question = ? AND item = ?", key)
        db.execute("DELETE FROM judged_for WHERE question = ? AND item = ?", key)
    else:
        row = *key, event.verdict, event.session, stamp.seq, msgspec.json.encode(event)
        db.execute("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?)", row)
        link = *occasion(event.asked, event.session), event.hit.item, event.question
        db.execute("REPLACE INTO judged_for VALUES (?, ?, ?, ?)", link)


def _trained(db: apsw.Connection, event: Trained, stamp: Stamp) -> None:
    row = sql.micros(stamp.at), msgspec.json.encode(event)
    db.execute("REPLACE INTO ranking_models VALUES ('trained', ?, ?)", row)


def _promoted(db: apsw.Connection, _event: Promoted, _stamp: Stamp) -> None:
    db.execute(
        "REPLACE INTO ranking_models"
        " SELECT 'promoted', at, event FROM ranking_models WHERE stage = 'trained'"
    )


def _demoted(db: apsw.Connection, _event: Demoted, _stamp: Stamp) -> None:
    db.execute("DELETE FROM ranking_models WHERE stage = 'promoted'")


def _merge(db: apsw.Connection, event: Judged, brought: set[str]) -> Judged | None:
    """A verdict that was given here stands."""
    query = "SELECT 1 FROM labels WHERE question = ? AND item = ?"
    name = f"{event.question} {event.hit.item}"
    if not db.execute(query, (event.question, event.hit.item)).get:
        brought.add(name)
    return event if name in brought else None


PROJECTION = Projection(
    _SCHEMA,
    {Judged: _judged, Trained: _trained, Promoted: _promoted, Demoted: _demoted},
    self_contained=True,
)
EXCHANGE = Exchange(merges={Judged: _merge})
