"""A fork copies its ancestors' entries, so those that retention keeps out must be known first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import apsw
import trio

import recalld_harnesses as harnesses
from recalld.core.config import Settings
from recalld.core.store.store import Store
from recalld.features.callers import callers
from recalld.features.capture.loading import Reading, usable_cwd
from recalld.features.capture.reader import Notes
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries
from recalld.features.sessions.events import Described
from recalld_harnesses.shared.transcript import Ancestor, NotATranscript
from recalld_protocol.errors import Refusal


async def with_unretained_ancestors(
    store: Store, settings: Settings, readings: Sequence[Reading], new: set[str], notes: Notes
) -> list[Reading]:
    """The readings, with each of the `new` paths after its ancestors that are not retained."""
    lineages = await trio.to_thread.run_sync(lambda: {path: _lineage(path, notes) for path in new})
    asked = {reading.path: reading for reading in readings}
    ordered: dict[str, Reading] = {}
    for reading in readings:
        lineage = lineages.get(reading.path, ())
        needs = [
            each.path
            for each, marked in lineage
            if not await _is_retained(store, settings, each, marked)
        ]
        for path in needs:
            ordered.setdefault(path, asked.get(path, Reading(path)))
        ordered[reading.path] = replace(reading, needs=tuple(needs))
    return list(ordered.values())


def _lineage(path: str, notes: Notes) -> list[tuple[Ancestor, bool | None]]:
    """Each ancestor, and whether its file says that it is retained."""
    found = []
    for harness in harnesses.every():
        for ancestor in harness.transcripts.ancestors(path):
            try:
                marked = notes(harness, ancestor.path, 0).get("marked")
            except (OSError, NotATranscript):
                # It may have said no.
                marked = False
            found.append((ancestor, marked))
    return found


async def _is_retained(
    store: Store, settings: Settings, ancestor: Ancestor, marked: bool | None
) -> bool:
    if marked is False:
        return False
    # In the fork's own folder, the project's choice holds for both.
    if not ancestor.elsewhere or not (folder := await probe(usable_cwd(ancestor.elsewhere.cwd))):
        return True
    about = Described(session=ancestor.elsewhere.session or "", marked=marked)
    try:
        return await store.read(partial(_retains, settings, about, folder))
    except Refusal:
        return False


def _retains(settings: Settings, about: Described, folder: Folder, db: apsw.Connection) -> bool:
    stored = queries.find(db, about.session)
    located = callers.located(about, folder, projects.identify(db, folder)[0])
    return retention_terms.terms(db, settings, stored.about if stored else located).retained
