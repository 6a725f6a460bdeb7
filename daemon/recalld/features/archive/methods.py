import os
import shutil
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import apsw
import trio

from recalld.core.config import Config
from recalld.core.log import disk
from recalld.core.log.errors import Damaged, SyncFailed
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store, repeatable
from recalld.core.store.writer import Transaction, damage_refusal
from recalld.features.archive import backups, events, exports, markdown
from recalld.features.archive.selection import Part, Selection, part_of
from recalld.features.callers import callers
from recalld.features.capture.follower import Follower
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.methods import probe
from recalld_protocol.archive import Backup, Copied, Export, Share, Space, Storage
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths

_SHARES_MAX = 10
_PARTS = {
    "log": "log/",
    "blobs": "blobs/",
    "read model": "derived/index.",
    "vectors": "derived/vectors-",
    "code index": "derived/code/",
    "set aside": "set-aside/",
}


class Archive(Service):
    def __init__(
        self, store: Store, config: Config, paths: Paths, mirror: Mirror, follower: Follower
    ) -> None:
        self._config = config
        self._store = store
        self._paths = paths
        self._mirror = mirror
        self._follower = follower

    @serves(Backup)
    async def backup(self, call: Call, params: Backup) -> Copied:
        async def write(target: Path, seq: int) -> None:
            await trio.to_thread.run_sync(
                backups.write,
                self._store.log,
                seq,
                self._paths,
                target,
                trio.from_thread.check_cancelled,
            )

        return await self._copy(call, params, "backup", write)

    @serves(Export)
    async def export(self, call: Call, params: Export) -> Copied:
        folder = await probe(call.sent.project)

        def select(db: apsw.Connection) -> Part | None:
            ids = callers.project_ids(db, self._config.settings, folder) if folder else ()
            selection = Selection(ids, params.kinds or (), params.after)
            part = None if selection.is_all else part_of(db, selection)
            if part and not (part.memories or part.sessions):
                hint = "Check the project's folder, or ask for more kinds or an earlier date."
                raise Refusal("not_found", "No memory or session matches.", hint)
            return part

        async def write(target: Path, seq: int) -> None:
            part = await self._store.read(select)
            if params.format == "jsonl":
                catalog = self._store.writer.catalog
                standing = await self._store.read(catalog.exports)
                found = exports.events_of(self._store.log, catalog, seq, standing)
                rows = exports.written(part.events(found) if part else found)
                await trio.to_thread.run_sync(_write, target, rows)
            else:
                selection = part.selection if part else Selection()
                await self._store.read(
                    lambda db: _write(target, map(str.encode, markdown.written(db, selection)))
                )

        return await self._copy(call, params, "export", write)

    @serves(Storage)
    async def storage(self, _call: Call, _params: Storage) -> Space:
        def measure(db: apsw.Connection) -> Space:
            parts: Counter[str] = Counter()
            for name, size in _sizes(Path(self._paths.data)).items():
                known = (part for part, start in _PARTS.items() if name.startswith(start))
                parts[next(known, "other")] += size
            return Space(
                store=self._paths.data,
                size_bytes=parts.total(),
                free_bytes=shutil.disk_usage(self._paths.data).free,
                parts=dict(parts.most_common()),
                projects=_shares(db, "coalesce(s.project, 'none')"),
                sessions=_shares(db, "s.id"),
            )

        return await self._store.read(measure)

    async def _copy(
        self,
        call: Call,
        params: Backup | Export,
        kind: Literal["backup", "export"],
        write: Callable[[Path, int], Awaitable[None]],
    ) -> Copied:
        await self._follower.catch_up()
        await self._mirror.sync()
        async with self._store.history:
            if earlier := await self._earlier(params):
                return earlier
            target, seq = (
                await trio.to_thread.run_sync(self._target, call.sent.path),
                self._store.seq,
            )
            try:
                await write(target, seq)
            except Damaged as damage:
                raise damage_refusal(damage) from damage
            except (OSError, SyncFailed) as error:
                message = f"{target} cannot be written: {getattr(error, 'strerror', error)}."
                raise Refusal("storage", message, "Choose another place, or make room.") from error

            def decide(tx: Transaction) -> Copied:
                tx.emit(events.Copied(path=params.path, kind=kind))
                return copied

            with trio.CancelScope(shield=True):
                sizes = await trio.to_thread.run_sync(_sizes, target)
                copied = Copied(seq=seq, size_bytes=sum(sizes.values()))
                # A store on a full disk is the one that most needs its copy.
                with suppress(Refusal):
                    await self._store.write(call.actor, params, decide)
        return copied

    async def _earlier(self, params: Backup | Export) -> Copied | None:
        """A full disk can hide the outcome. A repeat is then refused because its target exists."""
        try:
            earlier: Copied | None = await self._store.earlier(repeatable(params, Copied))
        except Refusal as refusal:
            if refusal.kind != "storage":
                raise
            return None
        return earlier

    def _target(self, path: str) -> Path:
        target = Path(os.path.realpath(path))
        if os.path.lexists(target):
            raise Refusal("conflict", f"{path} exists.", "Give a new name: nothing is overwritten.")
        if target.is_relative_to(os.path.realpath(self._paths.data)):
            message = f"{path} is inside the store, and would be lost with it."
            raise Refusal("invalid_params", message, "Choose a place outside it.")
        return target


def _write(target: Path, rows: Iterable[bytes]) -> None:
    with disk.drafting(target) as write:
        for row in rows:
            trio.from_thread.check_cancelled()
            write(row)


def _sizes(top: Path) -> dict[str, int]:
    """By relative name. A file with several names counts once."""
    files = {}
    for path in sorted([top, *top.rglob("*")], reverse=True):
        with suppress(FileNotFoundError):
            if path.is_file():
                status = path.stat()
                files[status.st_ino] = (str(path.relative_to(top)), status.st_size)
    return dict(files.values())


def _shares(db: apsw.Connection, name: str) -> list[Share]:
    rows = db.execute(
        f"""
        SELECT {name}, count(*), sum(e.chars) FROM sessions s
        JOIN members m ON m.session = s.num JOIN entries e ON e.num = m.entry
        GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT ?
        """,
        (_SHARES_MAX,),
    )
    return [Share(*row) for row in rows]
