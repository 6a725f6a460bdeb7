"""Going back to an earlier revision, together with what the later ones did to other memories."""

from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.store.writer import Transaction
from recalld.features.memory import constraints, queries, saving
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import ARCHIVE_TAG, Memory


class Outcome(Struct, omit_defaults=True):
    """What a change did. The lists have the ids of other memories."""

    id: str
    revision: int
    displaced: list[str] = []
    restored: list[str] = []
    unrestored: list[str] = []
    retired: list[str] = []
    still_active: list[str] = []
    still_superseded: list[str] = []
    kept_classification: bool = False

    def notices(self) -> tuple[str, ...]:
        sentences = {
            f"To make room, these rules are now facts tagged {ARCHIVE_TAG}": self.displaced,
            "In force again": self.restored,
            "Displaced by the undone change, and not brought back": self.unrestored,
            "Its replacement is now superseded": self.retired,
            "The memory that superseded it is still active": self.still_active,
            "What it replaced stays superseded until that is undone too": self.still_superseded,
        }
        said = [f"{sentence}: {', '.join(ids)}." for sentence, ids in sentences.items() if ids]
        kept = "It keeps its stricter classification, which only an edit lowers."
        return (*said, *[kept] * self.kept_classification)


def go_back(
    tx: Transaction, current: Memory, revision: int, at: datetime, reason: str | None
) -> Outcome:
    """Revision 0 stands for the time before the memory was saved."""
    earlier = (
        queries.require(tx.db, current.id, revision)
        if revision
        else replace(current, status="deleted")
    )
    kept = ("revision", "created_at", "updated_at", "reason")
    wanted = replace(earlier, **{name: getattr(current, name) for name in kept})
    constraints.check_author(current, replace(current, content=wanted.content))
    allowed = constraints.never_lower(current, wanted)
    outcome = Outcome(current.id, current.revision, kept_classification=allowed != wanted)
    if allowed == current:
        return outcome
    along = queries.changed_along(tx.db, current.id, revision)
    if current.status == "superseded" and allowed.status == "active":
        saving.check_key(tx, allowed)
        _retire_replacement(tx, current, along, at, outcome)
    displaced = saving.save(tx, constraints.revise(allowed, at, reason), revision)
    outcome.revision, outcome.displaced = current.revision + 1, [each.id for each in displaced]
    for other in sorted(along, key=lambda each: -each.priority):
        retired = other.reason == constraints.REPLACEMENT_RETIRED and allowed.status != "active"
        if retired or other.reason == constraints.DISPLACED:
            back = _bring_back(tx, other, at)
            (outcome.restored if back else outcome.unrestored).append(other.id)
        elif other.superseded_by == current.id and allowed.status != "active":
            outcome.still_superseded += [other.id] * (queries.find(tx.db, other.id) == other)
    return outcome


def _retire_replacement(
    tx: Transaction, old: Memory, along: list[Memory], at: datetime, outcome: Outcome
) -> None:
    """One that stood on its own before it superseded `old` goes on doing so."""
    made_for_it = any(each.id == old.superseded_by and each.revision == 1 for each in along)
    successor, seen = old, set()
    while successor.status == "superseded" and successor.id not in seen:
        seen.add(successor.id)
        successor = queries.find(tx.db, successor.superseded_by or "") or old
    if successor.status != "active":
        return
    if made_for_it:
        retired = {"status": "superseded", "superseded_by": old.id}
        saving.record(
            tx, constraints.revise(successor, at, constraints.REPLACEMENT_RETIRED, **retired)
        )
    (outcome.retired if made_for_it else outcome.still_active).append(successor.id)


def _bring_back(tx: Transaction, changed: Memory, at: datetime) -> bool:
    """Not if it has been changed since, or would displace another in its turn."""
    before = queries.find(tx.db, changed.id, changed.revision - 1)
    if not before or queries.find(tx.db, changed.id) != changed:
        return False
    back = constraints.revise(
        replace(before, revision=changed.revision), at, "brought back by an undo"
    )
    with suppress(Refusal):
        if back.kind != "rule" or not constraints.displaced_by(back, queries.active_rules(tx.db)):
            saving.save(tx, back)
            return True
    return False
