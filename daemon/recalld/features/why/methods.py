import os

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.privacy import audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.features.callers import callers
from recalld.features.drift import labels
from recalld.features.projects import folders
from recalld.features.projects.folders import Folder
from recalld.features.sessions import queries as sessions
from recalld.features.why import questions, repository, telling
from recalld.features.why.repository import Lineage
from recalld.features.why.search import Finding, Search, Target
from recalld_protocol import recall, worklog
from recalld_protocol.entries import Hit
from recalld_protocol.errors import Refusal

_EPISODES_PER_SESSION = 4


class Why(Service):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config

    @serves(worklog.Why)
    async def why(self, call: Call, params: worklog.Why) -> worklog.FileHistory:
        audience.of_listing(self._config.settings, call.provider)
        id = params.session
        session = await self._store.read(lambda db: sessions.find(db, id)) if id else None
        cwd = params.cwd or (session.about.cwd if session else None)
        folder, target, lineage = await trio.to_thread.run_sync(
            _look, cwd, params.path, params.line, abandon_on_cancel=True
        )
        return await self._store.read(lambda db: self._found(db, params, folder, target, lineage))

    async def answer(self, call: Call, asked: recall.Recall) -> list[Hit] | None:
        """For "which sessions touched PATH?": the latest episode of each."""
        if not (about := questions.file_asked_about(asked.query)):
            return None
        shared = {name: getattr(asked, name) for name in ("session", "cwd", "after", "before")}
        limit = (asked.limit or 1) * _EPISODES_PER_SESSION
        params = worklog.Why(path=about[0], line=about[1], limit=limit, **shared)
        try:
            found = await self.why(call, params)
        except Refusal:
            # Such as for a line past the end. The words may still find something.
            return None
        latest: dict[str | None, Hit] = {}
        for hit in found.hits:
            latest.setdefault(hit.session, hit)
        hits = (found.hits if about[1] else list(latest.values()))[: asked.limit]
        if hits and (found.next_offset or len(latest) > len(hits)):
            hits[0] = replace(hits[0], labels=[*hits[0].labels, "older ones are left out"])
        return hits

    def _found(
        self,
        db: apsw.Connection,
        params: worklog.Why,
        folder: Folder | None,
        target: Target,
        lineage: Lineage,
    ) -> worklog.FileHistory:
        where = callers.resolve(db, self._config.settings, None, folder)
        search = Search(db, where, target, lineage)
        notices = [f"git could not be asked: {lineage.problem}."] * bool(lineage.problem)
        after, before = sql.micros_if_any(params.after), sql.micros_if_any(params.before)
        findings = search.of_file(after) if lineage.text is None else search.of_line()
        if params.line and search.paths and search.by_ending:
            notices.append(
                "To ask about one line, give its project and the file's path there. "
                "These changed any of its lines."
            )
        elif params.line and search.paths and not lineage.exists:
            notices.append("The file is not there, so these changed any of its lines.")
        elif params.line and search.paths and not findings:
            notices.append("Sessions changed other lines. Leave out the line to list them.")
        timely = (
            each
            for each in findings
            if (after is None or each.last.at >= after)
            and (before is None or each.last.at < before)
        )
        shown, following = page(timely, params.offset, params.limit)
        hits = [telling.hit(db, each, target.path) for each in shown]
        # Of a file that is there, a former name is no news.
        known = target.path if lineage.exists and lineage.changes else None
        hits = labels.labelled(
            db, where, folder, hits, [known or _path(e) or target.path for e in shown]
        )
        origin = lineage.origin
        present = [target.path] if target.path and (lineage.exists or lineage.changes) else []
        return worklog.FileHistory(
            hits=sorted(hits, key=lambda hit: hit.at, reverse=True),
            paths=[*present, *lineage.former] if lineage.changes else search.paths or present,
            blame=origin
            and worklog.Blame(
                hash=origin.hash,
                subject=origin.message.partition("\n")[0],
                at=sql.moment(origin.at),
            ),
            next_offset=following,
            notices=notices,
        )


def _path(found: Finding) -> str:
    return found.edits[0].path if found.edits else ""


def _look(cwd: str | None, path: str, line: int | None) -> tuple[Folder | None, Target, Lineage]:
    """The file's own repository, or else the caller's project if the file lies in that."""
    ending = None if os.path.isabs(path) else os.path.normpath(path)
    if ending and not cwd:
        return None, Target(None, None, ending), Lineage(exists=False)
    joined = os.path.normpath(os.path.join(cwd or "", path))
    # A file that is a link has a history of its own.
    above = os.path.realpath(joined if os.path.isdir(joined) else os.path.dirname(joined))
    whole = above if os.path.isdir(joined) else os.path.join(above, os.path.basename(joined))
    folder = folders.probe(above)
    if cwd and not folder.repository:
        own = folders.probe(cwd)
        folder = own if f"{whole}/".startswith(f"{own.root}/") else folder
    relative = "" if whole == folder.root else os.path.relpath(whole, folder.root)
    return folder, Target(relative, whole, ending), repository.trace(folder.root, relative, line)
