from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import apsw
import msgspec
import structlog
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.log import disk
from recalld.core.log.errors import SyncFailed
from recalld.core.log.lines import Receipt
from recalld.core.privacy import markers
from recalld.core.privacy.gate import Privacy
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import rewriting
from recalld.core.store.erasure import Erasure, Needle
from recalld.core.store.store import Store, repeatable
from recalld.core.store.writer import storage_refusal
from recalld.features.callers import callers
from recalld.features.capture.follower import Follower
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.projects.methods import probe
from recalld.features.purge import extent, files
from recalld.features.purge.secrets import Scan
from recalld.features.sessions.erasable import ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.targets import Target
from recalld.features.tombstones.tombstones import Erased, Finished
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.purge import TEXT_CHARS_MIN, Purge, Purged

logger = structlog.get_logger()

_NOTES_MAX = 20


class Purger(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        paths: Paths,
        follower: Follower,
        services: Sequence[Service],
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._paths = paths
        self._follower = follower
        self._services = services

    async def after_start(self) -> None:
        # On a full disk it waits for the next start, or the next purge.
        with suppress(Refusal):
            await self._finish()

    @serves(Purge)
    async def purge(self, call: Call, params: Purge) -> Purged:
        # The text as it was sent: it may be a secret that was stored before a pattern knew it.
        (target, text), folder = _asked(call.sent), await probe(call.sent.project)
        scan = Scan(self._privacy.redactor()) if params.secrets else None
        # Its receipt must not hash the text.
        request = repeatable(replace(params, text=params.text and "text"), Purged)

        under_way = False

        def survey(db: apsw.Connection) -> Erasure:
            nonlocal under_way
            if params.lease and self._store.check_fence:
                self._store.check_fence(db, params.lease)
            ids = callers.project_ids(db, self._config.settings, folder) if folder else ()
            named = Target(projects=ids) if ids else target
            erasure = self._store.writer.catalog.survey(db, Erasure(named, text))
            if params.expected:
                extent.check(params.expected, extent.of(erasure, removed), under_way=under_way)
            under_way = True
            return erasure

        def intent(erasure: Erasure) -> tuple[Erased, Receipt | None]:
            outcome = msgspec.Raw(msgspec.json.encode(_counted(erasure)))
            receipt = Receipt(request.id, request.fingerprint, outcome) if request else None
            return Erased.of(erasure), receipt

        await self._follower.catch_up()
        async with self._store.history:
            earlier: Purged | None = await self._store.earlier(request)
            if earlier:
                await self._finish()
                return earlier
            removed = tuple(map(str, files.set_aside(self._paths)))
            if scan:
                catalog, seq = self._store.writer.catalog, self._store.seq
                await self._store.read_log(partial(scan.read, self._store.log, catalog, seq))
                text = scan.needle()
            if params.preview:
                erasure, remaining = await self._store.read(survey), list[Path]()
            else:
                erasure, seq = await self._store.rewrite(call.actor, survey, intent, self._erasing)
                with trio.CancelScope(shield=True):
                    await self._finish(erasure)
                remaining = await trio.to_thread.run_sync(self._remaining, erasure, seq)
                logger.info("purged", seq=seq, files_remaining=len(remaining))
        return replace(
            _counted(erasure),
            removed_files=removed,
            remaining=tuple(map(str, remaining)),
            unreachable=_shortened(erasure.unreachable),
            secrets=tuple(scan.found()) if scan else msgspec.UNSET,
            affected=extent.affected(erasure),
            extent=extent.of(erasure, removed),
        )

    async def carry_out(self, actor: str, find: Callable[[apsw.Connection], Erasure]) -> None:
        """A purge that another store decided on. The features add what they made of its ids."""

        def survey(db: apsw.Connection) -> Erasure:
            return self._store.writer.catalog.survey(db, find(db))

        await self._follower.catch_up()
        async with self._store.history:
            erasure, seq = await self._store.rewrite(
                actor, survey, lambda found: (Erased.of(found), None), self._erasing
            )
            with trio.CancelScope(shield=True):
                await self._finish(erasure)
            logger.info("purged", seq=seq)

    @asynccontextmanager
    async def _erasing(self, erasure: Erasure) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if erasure.text:
                await trio.to_thread.run_sync(files.scrub_diagnostics, self._paths, erasure.text)
            for service in self._services:
                await stack.enter_async_context(service.erasing(erasure))
            yield

    async def _finish(self, latest: Erasure | None = None) -> None:
        """Erase outside the log, for each purge that has yet to. Only the latest has its text."""
        erasures = [event.erasure() for event in await self._store.read(tombstones.unfinished)]
        if latest:
            erasures[-1] = latest
        try:
            for erasure in erasures:
                await trio.to_thread.run_sync(disk.remove, *files.set_aside(self._paths))
                for service in self._services:
                    await service.erase(erasure)
        except (OSError, SyncFailed, apsw.Error) as error:
            raise storage_refusal(error) from error
        if erasures:
            await self._store.maintain(lambda tx: tx.emit(Finished()))

    def _remaining(self, erasure: Erasure, seq: int) -> list[Path]:
        """Read the disk again, trusting nothing that the purge believes it did."""
        found = rewriting.survivals(self._store.log, self._store.writer.catalog, erasure, seq - 1)
        found += files.set_aside(self._paths)
        return sorted({*found, *(files.holding(self._paths, erasure.text) if erasure.text else ())})


def _asked(params: Purge) -> tuple[Target, Needle | None]:
    named = (params.memory, params.session, params.project, params.before, params.text)
    if sum(each is not None for each in named) + params.secrets != 1:
        hint = "Give exactly one of `memory`, `session`, `project`, `before`, `text` and `secrets`."
        raise Refusal("invalid_params", "A purge erases one thing.", hint)
    if params.text and len(params.text.strip()) < TEXT_CHARS_MIN:
        message = f"The text has fewer than {TEXT_CHARS_MIN} characters besides spaces."
        raise Refusal("invalid_params", message, "Give more of it.")
    text = Needle.of(params.text, markers.keeping_level) if params.text else None
    return Target(memory=params.memory, session=params.session, before=params.before), text


def _counted(erasure: Erasure) -> Purged:
    return Purged(
        memories=len(erasure[MEMORIES] | erasure[ALTERED_MEMORIES]),
        sessions=len(erasure[SESSIONS] | erasure[ALTERED_SESSIONS]),
        entries=erasure.counts[ENTRIES],
    )


def _shortened(notes: Sequence[str]) -> tuple[str, ...]:
    notes = list(dict.fromkeys(notes))
    more = [f"And {len(notes) - _NOTES_MAX} more like these."] * (len(notes) > _NOTES_MAX)
    return (*notes[:_NOTES_MAX], *more)
