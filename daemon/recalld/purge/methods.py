from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import apsw
import msgspec
import structlog
import trio
from msgspec.structs import replace

from recalld import tombstones
from recalld.capability import Capability
from recalld.config import Config
from recalld.log import disk
from recalld.log.errors import SyncFailed
from recalld.log.lines import Receipt
from recalld.privacy import Privacy
from recalld.projects import queries as projects
from recalld.projects.folders import Folder
from recalld.projects.methods import probe
from recalld.purge import files
from recalld.purge.secrets import Scan
from recalld.server.calls import Call, serves
from recalld.sessions import context
from recalld.sessions.following import Follower
from recalld.store import rewriting
from recalld.store.doom import Doom, Needle
from recalld.store.store import Store, repeatable
from recalld.store.writer import storage_refusal
from recalld.text import markers
from recalld.tombstones import Erased, Finished
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.purge import TEXT_CHARS_MIN, Purge, Purged

logger = structlog.get_logger()

_NOTES_MAX = 20


class Purging(Capability):
    """It starts after the `others`, since it may have to finish a purge with them."""

    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        paths: Paths,
        follower: Follower,
        others: Sequence[Capability],
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._paths = paths
        self._follower = follower
        self._others = others

    async def start(self) -> None:
        # On a full disk it waits for the next start, or the next purge.
        with suppress(Refusal):
            await self._finish()

    @serves(Purge)
    async def purge(self, call: Call, params: Purge) -> Purged:
        # The text as it was sent: it may be a secret that was stored before a pattern knew it.
        target, folder = _target(call.sent), await probe(call.sent.project)
        scan = Scan(self._privacy.redactor()) if params.secrets else None
        # Its receipt must not hash the text.
        request = repeatable(replace(params, text=params.text and "text"), Purged)

        def survey(db: apsw.Connection) -> Doom:
            if params.lease and self._store.check_fence:
                self._store.check_fence(db, params.lease)
            doom = target()
            doom.projects = self._project_ids(db, folder) if folder else ()
            return self._store.writer.catalog.survey(db, doom)

        def intent(doom: Doom) -> tuple[Erased, Receipt | None]:
            outcome = msgspec.Raw(msgspec.json.encode(_counted(doom)))
            receipt = Receipt(request.id, request.fingerprint, outcome) if request else None
            return Erased.of(doom), receipt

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
                target = partial(Doom, text=scan.needle())
            if params.preview:
                doom, remaining = await self._store.read(survey), list[Path]()
            else:
                doom, seq = await self._store.rewrite(call.actor, survey, intent, self._erasing)
                with trio.CancelScope(shield=True):
                    await self._finish(doom)
                remaining = await trio.to_thread.run_sync(self._remaining, doom, seq)
                logger.info("purged", seq=seq, files_remaining=len(remaining))
        return replace(
            _counted(doom),
            removed_files=removed,
            remaining=tuple(map(str, remaining)),
            unreachable=_shortened(doom.unreachable),
            secrets=tuple(scan.found()) if scan else msgspec.UNSET,
        )

    @asynccontextmanager
    async def _erasing(self, doom: Doom) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if doom.text:
                await trio.to_thread.run_sync(files.scrub_diagnostics, self._paths, doom.text)
            for capability in self._others:
                await stack.enter_async_context(capability.erasing(doom))
            yield

    async def _finish(self, latest: Doom | None = None) -> None:
        """Erase outside the log, for each purge that has yet to. Only the latest has its text."""
        dooms = [event.doom() for event in await self._store.read(tombstones.unfinished)]
        if latest:
            dooms[-1] = latest
        try:
            for doom in dooms:
                await trio.to_thread.run_sync(disk.remove, *files.set_aside(self._paths))
                for capability in self._others:
                    await capability.erase(doom)
        except (OSError, SyncFailed, apsw.Error) as error:
            raise storage_refusal(error) from error
        if dooms:
            await self._store.maintain(lambda tx: tx.emit(Finished()))

    def _remaining(self, doom: Doom, seq: int) -> list[Path]:
        """Read the disk again, trusting nothing that the purge believes it did."""
        found = rewriting.survivals(self._store.log, self._store.writer.catalog, doom, seq - 1)
        found += files.set_aside(self._paths)
        return sorted({*found, *(files.holding(self._paths, doom.text) if doom.text else ())})

    def _project_ids(self, db: apsw.Connection, folder: Folder) -> tuple[str, ...]:
        """The id that its folder gives it, and the one from a name in its own settings."""
        named = None
        with suppress(Refusal):
            named = context.resolve(db, self._config.settings, None, folder).project
        own = projects.identify(db, folder)[0].project
        return (own, named or own)


def _target(params: Purge) -> partial[Doom]:
    named = (params.memory, params.session, params.project, params.before, params.text)
    if sum(each is not None for each in named) + params.secrets != 1:
        hint = "Give exactly one of `memory`, `session`, `project`, `before`, `text` and `secrets`."
        raise Refusal("invalid_params", "A purge erases one thing.", hint)
    if params.text and len(params.text.strip()) < TEXT_CHARS_MIN:
        message = f"The text has fewer than {TEXT_CHARS_MIN} characters besides spaces."
        raise Refusal("invalid_params", message, "Give more of it.")
    text = Needle.of(params.text, markers.keeping_level) if params.text else None
    return partial(
        Doom, memory=params.memory, session=params.session, before=params.before, text=text
    )


def _counted(doom: Doom) -> Purged:
    return Purged(
        memories=len(doom.memories | doom.altered_memories),
        sessions=len(doom.sessions | doom.altered_sessions),
        entries=doom.entry_count,
    )


def _shortened(notes: Sequence[str]) -> tuple[str, ...]:
    notes = list(dict.fromkeys(notes))
    more = [f"And {len(notes) - _NOTES_MAX} more like these."] * (len(notes) > _NOTES_MAX)
    return (*notes[:_NOTES_MAX], *more)
