"""Following the transcripts that agents name.

Nothing depends on one notification: a transcript is also read at each report of its agent, when
the session ends, and when the daemon starts. So a late line or a missed hook loses nothing.
"""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import apsw
import structlog
import trio

import recalld_harnesses as harnesses
from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.host.watch import Watcher
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.capture import sources
from recalld.features.capture.events import Followed
from recalld.features.capture.files import Versions, size_of, versions_of
from recalld.features.capture.intake import Intake
from recalld.features.capture.loading import Reading
from recalld.features.leases.events import Ended
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries, session_holds
from recalld.features.sessions.session_holds import Holds
from recalld_harnesses.shared import stores
from recalld_harnesses.shared.transcript import NotATranscript
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

# A harness writes a turn as many lines.
_GATHER_SECONDS = 0.2
_RETRY_SECONDS = 5
# A file can lag behind the hook that ends its session.
_LINGER_SECONDS = 300


@dataclass(frozen=True)
class ReadFailure:
    cause: str
    hint: str


@dataclass(eq=False)
class _File:
    """`seen` is the file's version when it was last read to its end.

    `watched` are the files that change with it, which other sessions may share.
    """

    followed: Followed
    seen: Versions | None = None
    watched: list[str] = field(default_factory=list)
    due: float = math.inf
    forget_at: float = math.inf
    readers: int = 0
    failure: ReadFailure | None = None


class Follower(Service):
    def __init__(
        self, store: Store, config: Config, intake: Intake, holds: Holds, watcher: Watcher
    ) -> None:
        self._store = store
        self._config = config
        self._intake = intake
        self._holds = holds
        self._watcher = watcher
        self._files: dict[str, _File] = {}
        self._changed = Bell()
        store.listen(Ended, self._hold_ended)

    def follow(self, followed: Followed, *, held: bool = True) -> None:
        """Read the file soon, and whenever it changes."""
        file = self._files.setdefault(followed.path, _File(followed))
        file.followed = followed
        file.forget_at = math.inf if held else trio.current_time() + _LINGER_SECONDS
        self._nudge(file)

    def failures(self) -> list[tuple[Followed, ReadFailure]]:
        return [(file.followed, file.failure) for file in self._files.values() if file.failure]

    async def catch_up(self, session: str | None = None) -> None:
        """Return once a session's transcripts, or all that are followed, have been read."""
        for file in list(self._files.values()):
            if session in (None, file.followed.session):
                await self._read(file)

    async def catch_up_on_changes(self, also: Collection[str]) -> None:
        """Read now what is being read or is about to be, and the files of the sessions in `also`.

        The watcher may not have reported their last lines yet. No other file is looked at.
        """
        soon = trio.current_time() + _GATHER_SECONDS
        for file in list(self._files.values()):
            if file.followed.session in also or file.due <= soon or file.readers:
                await self._read(file)

    async def before_launch(self, session: str, launched: Mapping[str, str] | None) -> None:
        """What an earlier launch wrote is read under that launch's settings."""
        if launched is not None and any(
            f.followed.session == session for f in self._files.values()
        ):
            stored = await self._store.read(partial(queries.find, session=session))
            if stored and stored.about.overrides != launched:
                await self.catch_up(session)

    async def start(self) -> None:
        def query(db: apsw.Connection) -> list[tuple[Followed, bool]]:
            held = set(self._holds.held(db))
            return [
                (followed, followed.session in held)
                for followed, offset, quiet in sources.followed(db)
                if followed.session in held or _may_have_grown(followed.path, offset, quiet)
            ]

        for followed, held in await self._store.read(query):
            self.follow(followed, held=held)

    async def run(self) -> None:
        while True:
            moments = (min(file.due, file.forget_at) for file in self._files.values())
            with trio.move_on_at(min(moments, default=math.inf)):
                await self._changed.wait()
            for path, file in list(self._files.items()):
                if file.due <= trio.current_time():
                    await self._read(file)
                if file.forget_at <= trio.current_time():
                    await self._expire(path, file)

    async def stop(self) -> None:
        # What is left unread waits in its file for the next start.
        with trio.move_on_after(_RETRY_SECONDS):
            await self.catch_up()

    def reconfigure(self) -> None:
        for file in self._files.values():
            self._nudge(file)

    def backlog(self) -> int:
        soon = trio.current_time() + _GATHER_SECONDS
        return sum(f.readers + (f.due <= soon and not f.failure) for f in self._files.values())

    def _nudge(self, file: _File) -> None:
        file.due = min(file.due, trio.current_time() + _GATHER_SECONDS)
        self._changed.ring()

    def _file_changed(self, name: str) -> None:
        for file in self._files.values():
            if name in file.watched:
                self._nudge(file)

    def _hold_ended(self, event: Ended) -> None:
        session = session_holds.session_of(event)
        for file in self._files.values():
            if file.followed.session == session:
                file.forget_at = trio.current_time() + _LINGER_SECONDS
                # A killed agent names no subagent's file, so look for those as well.
                file.seen = None
                self._nudge(file)

    async def _expire(self, path: str, file: _File) -> None:
        held = await self._store.read(partial(self._holds.is_held, session=file.followed.session))
        if held or file.failure:
            file.forget_at = math.inf
        elif file.forget_at <= trio.current_time():
            del self._files[path]
            needed = {name for other in self._files.values() for name in other.watched}
            for name in set(file.watched) - needed:
                self._watcher.unfollow(Path(name))

    async def _read(self, file: _File) -> None:
        file.due = math.inf
        file.readers += 1
        try:
            self._watch(file)
            version = versions_of(file.followed.path)
            changed = any(each and each.size for each in version) and version != file.seen
            if changed and await self._is_wanted(file.followed):
                await self._record(file.followed)
                file.seen = version
            file.failure = None
        except (OSError, NotATranscript, Refusal) as error:
            file.failure = _failure(error)
            if isinstance(error, Refusal):
                file.due = min(file.due, trio.current_time() + _RETRY_SECONDS)
        except trio.Cancelled:
            self._nudge(file)
            raise
        except Exception:
            logger.exception("a transcript could not be read")
            file.failure = ReadFailure("a fault in recalld", "The daemon's log names the place.")
        finally:
            file.readers -= 1
            self._changed.ring()

    def _watch(self, file: _File) -> None:
        file.watched = stores.files_of(file.followed.path)
        try:
            for name in file.watched:
                self._watcher.follow(Path(name), partial(self._file_changed, name))
        except OSError:
            # Its folder does not exist yet, or the system has no watch left.
            file.due = trio.current_time() + _RETRY_SECONDS

    async def _is_wanted(self, followed: Followed) -> bool:
        """Without automatic retention the file waits for a backfill or an import."""

        def query(db: apsw.Connection) -> bool:
            session = queries.find(db, followed.session)
            terms = session and retention_terms.terms(db, self._config.settings, session.about)
            return bool(terms and (terms.settings.automatic or not terms.retained))

        return await self._store.read(query)

    async def _record(self, followed: Followed) -> None:
        session = None if followed.subagent else followed.session
        await self._intake.read(Reading(followed.path, live=True, session=session))
        for path in await trio.to_thread.run_sync(_subagent_files, followed.path):
            if path not in self._files:
                with suppress(NotATranscript):
                    await self._intake.read(Reading(path, live=True))
                self.follow(
                    Followed(session=followed.session, path=path, subagent=True), held=False
                )


def _may_have_grown(path: str, offset: int, quiet: bool) -> bool:
    """A file of many sessions changes with any of them, which must not wake all that ever were."""
    return size_of(path) not in (0, offset) and not (quiet and stores.split(path)[1])


def _subagent_files(path: str) -> list[str]:
    return [file for each in harnesses.every() for file in each.transcripts.subagents(path)]


def _failure(error: OSError | NotATranscript | Refusal) -> ReadFailure:
    if isinstance(error, Refusal):
        return ReadFailure(error.message.rstrip("."), error.hint)
    if isinstance(error, OSError):
        return ReadFailure(f"it cannot be read: {error.strerror}", "Check the file's permissions.")
    return ReadFailure(str(error), "Upgrade recalld: the harness may have changed its format.")
