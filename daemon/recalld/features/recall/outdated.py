"""Saying of ranked hits what has become of their files."""

from collections.abc import Sequence

import apsw

from recalld.features.callers.callers import Caller
from recalld.features.drift import labels
from recalld.features.projects.folders import Folder
from recalld.features.recall.hit_order import Ranked


def mark(
    db: apsw.Connection,
    where: Caller,
    folder: Folder | None,
    ranked: Sequence[Ranked],
    *,
    hurried: bool,
) -> None:
    """A session knows what it has done to its own files."""
    others = [each for each in ranked if each.hit.session != (where.session_id or "")]
    hits = labels.labelled(db, where, folder, [each.hit for each in others], hurried=hurried)
    for each, hit in zip(others, hits, strict=True):
        each.hit = hit
