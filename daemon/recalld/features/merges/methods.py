import os

import apsw
import trio

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture import joining
from recalld.features.episodes import queries as episodes
from recalld.features.memory import constraints
from recalld.features.memory import queries as memories
from recalld.features.merges import likeness
from recalld.features.merges.likeness import Candidate
from recalld.features.projects import folders, local, queries
from recalld.features.projects.events import Seen
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe, register
from recalld_protocol import limits, projects
from recalld_protocol.errors import Refusal


class Merges(Service):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config

    @serves(projects.Merge)
    async def merge(self, call: Call, params: projects.Merge) -> projects.Merged:
        *sources, target = await _probed([*call.sent.folders, call.sent.into])

        def decide(tx: Transaction) -> projects.Merged:
            into = _place(tx, target).project
            into = queries.merged_into(tx.db, into) or into
            too_many = constraints.overflow(memories.active_rules(tx.db))
            moved = []
            for place in [_place(tx, folder) for folder in sources]:
                if into not in (place.project, queries.merged_into(tx.db, place.project)):
                    self._check_unnamed(tx.db, place)
                    moved.append(joining.merge(tx, place.project, into))
            if len(constraints.overflow(memories.active_rules(tx.db))) > len(too_many):
                raise Refusal(
                    "rules_full",
                    f"Together their rules would exceed {limits.RULES_CHARS_MAX} characters.",
                    "Remove a rule, or make it a fact, and merge again.",
                )
            return projects.Merged(len(moved), sum(moved))

        return await self._store.write(call.actor, params, decide)

    @serves(projects.Unmerge)
    async def unmerge(self, call: Call, params: projects.Unmerge) -> projects.Merged:
        sources = await _probed(call.sent.folders)

        def decide(tx: Transaction) -> projects.Merged:
            ids = dict.fromkeys(_place(tx, folder).project for folder in sources)
            moved = [joining.merge(tx, id, None) for id in ids if queries.merged_into(tx.db, id)]
            return projects.Merged(len(moved), sum(moved))

        return await self._store.write(call.actor, params, decide)

    @serves(projects.Suggest)
    async def suggest(self, _: Call, params: projects.Suggest) -> projects.Suggestions:
        here = await probe(params.cwd)
        known = await self._store.read(queries.known_here)
        gone = await trio.to_thread.run_sync(
            lambda: {each.id for each in known if not os.path.lexists(each.root)},
            abandon_on_cancel=True,
        )

        def query(db: apsw.Connection) -> dict[str, list[str]]:
            roots = {each.id: each.root for each in known}
            origins = {id: queries.origin(db, id) for id in roots}
            # Who works only in worktrees may never have run an agent in the repository itself.
            if here and here.repository:
                id = queries.identify(db, here)[0].project
                if not queries.merged_into(db, id):
                    roots[id], origins[id] = here.main, here.origin
                    gone.discard(id)
            strays = {id for id in gone if not queries.has_merge_choice(db, id)}
            edited = episodes.files_by_project(db) if strays else {}
            return likeness.groups(
                [
                    Candidate(root, id in strays, origins[id], frozenset(edited.get(id, ())))
                    for id, root in roots.items()
                ]
            )

        found = await self._store.read(query)
        return projects.Suggestions([projects.Suggestion(*each) for each in found.items()])

    def _check_unnamed(self, db: apsw.Connection, place: Seen) -> None:
        if not place.is_here:
            return
        own = local.load(db, self._config.settings, place.project, place.root, place.main)
        if own.name:
            raise Refusal(
                "conflict",
                f"{own.path} names its project {own.name}, which a merge would not change.",
                "Merge the other way, or give both projects the same name.",
            )


async def _probed(paths: list[str]) -> list[Folder | str]:
    """Those of other machines stay as they are."""
    return await trio.to_thread.run_sync(
        lambda: [folders.probe(path) if path.startswith("/") else path for path in paths],
        abandon_on_cancel=True,
    )


def _place(tx: Transaction, folder: Folder | str) -> Seen:
    """A mistyped path must not stand for the repository that it would lie in."""
    if isinstance(folder, str):
        foreign = {each.main: each for each in queries.places(tx.db) if not each.is_here}
        if folder in foreign:
            return foreign[folder]
        message = f"No other machine has sent a project as {folder}."
        hint = f"These are known: {', '.join(sorted(foreign)) or 'none'}."
        raise Refusal("not_found", message, hint)
    if folder.exists:
        return register(tx, folder)
    place = queries.identify(tx.db, folder)[0]
    if not queries.is_known_folder(tx.db, folder.cwd):
        raise Refusal(
            "not_found",
            f"There is no folder {folder.cwd}, and no project was recorded there.",
            "Check the path. `recall session show ID` has a session's folder.",
        )
    return place
