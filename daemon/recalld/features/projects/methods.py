import apsw
import trio

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.projects import folders, identity, local, queries
from recalld.features.projects.events import Seen, TrustChanged
from recalld.features.projects.folders import Folder
from recalld_protocol import projects
from recalld_protocol.errors import Refusal


async def probe(cwd: str | None) -> Folder | None:
    """A slow file system holds up only the request that named it."""
    if cwd is None:
        return None
    return await trio.to_thread.run_sync(folders.probe, cwd, abandon_on_cancel=True)


def register(tx: Transaction, folder: Folder) -> Seen:
    place, known = queries.identify(tx.db, folder)
    if not known:
        tx.emit(place)
    return place


class Projects(Service):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config

    @serves(projects.Get)
    async def get(self, _: Call, params: projects.Get) -> projects.Project:
        def describe(db: apsw.Connection) -> projects.Project:
            folder = folders.probe(params.cwd)
            place, _ = queries.identify(db, folder)
            settings = self._config.settings
            own = local.load(db, settings, place.project, place.root, place.main)
            if own.problem:
                raise local.unresolved(own.problem)
            path, trusted = (
                local.find(place.root, place.main),
                queries.is_trusted(db, place.project),
            )
            ignored = (
                [f"{path} is ignored until you run `recall trust`."] if path and not trusted else []
            )
            home = queries.home(db, place.project) or place
            return projects.Project(
                id=identity.named_project(own.name) if own.name else home.project,
                name=own.name or home.name,
                root=place.root,
                branch=folder.branch,
                trusted=trusted,
                config=path,
                warnings=[*ignored, *own.settings.warnings[len(settings.warnings) :]],
            )

        return await self._store.read(describe)

    @serves(projects.List)
    async def list_projects(self, _call: Call, _params: projects.List) -> projects.KnownProjects:
        return projects.KnownProjects(await self._store.read(queries.known))

    @serves(projects.Trust)
    async def trust(self, call: Call, params: projects.Trust) -> projects.Trusted:
        folder = await probe(call.sent.cwd)
        if not folder or not folder.exists:
            raise Refusal("not_found", f"There is no folder {params.cwd}.", "Check the path.")

        def decide(tx: Transaction) -> projects.Trusted:
            project = register(tx, folder).project
            if queries.is_trusted(tx.db, project) != params.trusted:
                tx.emit(TrustChanged(project=project, trusted=params.trusted))
            return projects.Trusted(params.trusted)

        return await self._store.write(call.actor, params, decide)
