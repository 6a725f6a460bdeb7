"""A fork copies its ancestors' entries, so those that retention keeps out must be known first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import apsw
import trio

from recalld.core.config import Settings
from recalld.core.store.store import Store
from recalld.features.callers import callers
from recalld.features.capture.loading import Reading, usable_cwd
from recalld.features.capture.transcripts import traces
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries
from recalld.features.sessions.events import Described
from recalld_protocol.errors import Refusal


async def with_unretained_ancestors(
    store: Store, settings: Settings, readings: Sequence[Reading], new: set[str]
) -> list[Reading]:
    """The readings, with each of the `new` paths after its ancestors that are not retained."""
    lineages = await trio.to_thread.run_sync(lambda: {path: traces.lineage(path) for path in new})
    asked = {reading.path: reading for reading in readings}
    ordered: dict[str, Reading] = {}
    for reading in readings:
        lineage = lineages.get(reading.path, ())
        needs = [each.path for each in lineage if not await _is_retained(store, settings, each)]
        for path in needs:
            ordered.setdefault(path, asked.get(path, Reading(path)))
        ordered[reading.path] = replace(reading, needs=tuple(needs))
    return list(ordered.values())


async def _is_retained(store: Store, settings: Settings, ancestor: traces.Ancestor) -> bool:
    if ancestor.marked is False:
        return False
    # In the fork's own folder, the project's choice holds for both.
    if not ancestor.elsewhere or not (folder := await probe(usable_cwd(ancestor.elsewhere.cwd))):
        return True
    about = Described(session=ancestor.elsewhere.id, marked=ancestor.marked)
    try:
        return await store.read(partial(_retains, settings, about, folder))
    except Refusal:
        return False


def _retains(settings: Settings, about: Described, folder: Folder, db: apsw.Connection) -> bool:
    stored = queries.find(db, about.session)
    located = callers.located(about, folder, projects.identify(db, folder)[0])
    return retention_terms.terms(db, settings, stored.about if stored else located).retained
