"""Keeping MEMORY.md and the global rules equal, whichever of them changes."""

import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

import structlog
import trio

from recalld.core.host.causes import cause_of
from recalld.core.host.watch import Watcher, version_of
from recalld.core.log import disk
from recalld.core.privacy.gate import Privacy
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure, Needle
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.memory import constraints, file_edits, markdown, queries, rules_file
from recalld.features.memory.events import Added, Revised
from recalld.features.tombstones import tombstones
from recalld_protocol import rules_document
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory
from recalld_protocol.paths import Paths

logger = structlog.get_logger()

# An editor that saves in place passes through empty and partial states.
SETTLE_SECONDS = 0.05
EMPTY_SETTLE_SECONDS = 2
_SETTLE_ATTEMPTS = 10
_RECHECK_SECONDS = 1
_RETRY_SECONDS = 5


@dataclass
class _Replaced:
    """A file that we swapped out, which an editor may still have open for writing."""

    file: BinaryIO
    content: bytes
    until: float


class Mirror(Service):
    def __init__(self, store: Store, privacy: Privacy, watcher: Watcher, paths: Paths) -> None:
        self._store = store
        self._privacy = privacy
        self._watcher = watcher
        self._link = Path(paths.rules)
        self._set_aside = Path(paths.set_aside)
        self._lock = trio.Lock()
        self._wake = trio.Event()
        self._wake_at = math.inf
        self._replaced: list[_Replaced] = []
        self._seen: object = "nothing yet"
        self._written: object = "nothing yet"
        self._written_text = b""
        # What an editor saved into a file that had just been replaced.
        self._late: rules_document.Document | None = None
        self._layout: rules_document.Document | None = None
        # On the last edit.
        self._remarks: list[str] = []
        self._stale = True
        self._mirrored: set[str] = set()
        self._problem: str | None = None
        store.listen(Added, self._committed)
        store.listen(Revised, self._committed)

    async def sync(self) -> None:
        """Adopt any edit, then write the file. It costs one stat when nothing has changed."""
        if not self._due() and not self._lock.locked():
            return
        # The caller's own write may be done, and must still be answered.
        with trio.CancelScope(shield=True):
            async with self._lock:
                if self._due():
                    await self._guarded(self._sync)

    def take_edit(self, tx: Transaction) -> None:
        """Adopt any edit in a transaction that will not be logged. The file stays as it is."""
        with suppress(OSError, ValueError, Refusal):
            if (text := rules_file.decoded(rules_file.read(self._link) or b"")).strip():
                document = markdown.redacted(rules_document.parse(text), self._privacy.redactor())
                file_edits.take(document, None, tx)

    async def start(self) -> None:
        await self.sync()

    async def run(self) -> None:
        while True:
            with trio.move_on_at(min([self._wake_at, *(each.until for each in self._replaced)])):
                await self._wake.wait()
            self._wake = trio.Event()
            if self._wake_at <= trio.current_time():
                self._wake_at, self._stale = math.inf, True
            async with self._lock:
                await self._guarded(self._adopt_late_writes, clears=False)
            await self.sync()

    async def stop(self) -> None:
        await self._guarded(self._adopt_late_writes, clears=False)
        await self.sync()
        for replaced in self._replaced:
            replaced.file.close()

    @asynccontextmanager
    async def erasing(self, erasure: Erasure) -> AsyncIterator[None]:
        """The file loses a text before the log does, or it would come back as an edit."""
        async with self._lock:
            await self._guarded(partial(self._sync, erasure.text))
            try:
                yield
            finally:
                self.reconfigure()

    async def erase(self, erasure: Erasure) -> None:
        await self.sync()
        async with self._lock:
            await trio.to_thread.run_sync(rules_file.remove_drafts, self._link)
        erasure.unreachable += filter(None, [self._problem])

    def reconfigure(self) -> None:
        self._stale = True
        self._wake.set()

    def backlog(self) -> int:
        return int(self._due() or self._lock.locked())

    def warnings(self) -> list[str]:
        return [self._problem] if self._problem else self._remarks

    def _committed(self, event: Added | Revised) -> None:
        if constraints.is_mirrored(event.memory) or event.memory.id in self._mirrored:
            self.reconfigure()

    def _due(self) -> bool:
        return self._stale or version_of(self._link) != self._seen

    async def _guarded(self, step: Callable[[], Awaitable[None]], *, clears: bool = True) -> None:
        """A file that cannot be read is left exactly as it is, and so are the rules."""
        try:
            await step()
            self._problem = None if clears else self._problem
        except (OSError, ValueError, Refusal) as error:
            cause = cause_of(error).rstrip(".")
            self._problem = f"{self._link} is not in step with the rules: {cause}."
            logger.warning("MEMORY.md is not in step with the rules", error=type(error).__name__)
            if isinstance(error, Refusal) and error.kind == "storage":
                self._later(_RETRY_SECONDS)

    async def _sync(self, without: Needle | None = None) -> None:
        self._stale, self._seen = False, version_of(self._link)
        path = Path(os.path.realpath(self._link))  # noqa: ASYNC240
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._follow(self._link, path)
        if self._written_text and not version_of(path):
            # Some editors move the file aside, and then write a new one.
            await trio.sleep(SETTLE_SECONDS)
        for _ in range(_SETTLE_ATTEMPTS):
            if rules_file.age(path) >= SETTLE_SECONDS or version_of(path) == self._written:
                break
            await trio.sleep(SETTLE_SECONDS)
        self._seen = version_of(path)
        content = rules_file.read(path)
        if (
            content is not None
            and not rules_file.decoded(content).strip()
            and rules_file.age(path) < EMPTY_SETTLE_SECONDS
        ):
            self._later(EMPTY_SETTLE_SECONDS)
            return
        if (self._seen, content) == (self._written, self._written_text):
            # Taken for an edit, our own text would undo one that has been adopted since.
            document = self._late or rules_document.parse(self._written_text.decode())
        else:
            document = await self._adopt(content)
        self._stale, self._late = False, None
        seq, current = await self._store.maintain(_snapshot)
        self._mirrored = {rule.id for rule in current}
        if without:
            document, current = markdown.scrubbed(document, without), without.scrub(current)
        self._layout = document
        if content != (text := markdown.render(document, current, seq).encode()):
            self._written, old = await trio.to_thread.run_sync(rules_file.swap_in, path, text)
            self._seen, self._written_text = self._written, text
            if old:
                until = trio.current_time() + _RECHECK_SECONDS
                self._replaced.append(_Replaced(old, content or b"", until))
                self._wake.set()

    async def _adopt(self, content: bytes | None) -> rules_document.Document:
        """A missing or empty file is no edit: it is what a crashed editor leaves."""
        if not (text := rules_file.decoded(content or b"")).strip():
            return rules_document.parse(markdown.TEMPLATE)
        redactor = self._privacy.redactor()
        typed = await trio.to_thread.run_sync(rules_document.parse, text)
        document = await trio.to_thread.run_sync(markdown.redacted, typed, redactor)
        take = partial(file_edits.take, document, self._layout)
        taken = await self._store.maintain(take, actor="MEMORY.md")
        self._remarks = []
        if document != typed:
            self._remarks.append(
                f"Something in {self._link} looked like a secret, and was redacted."
            )
        if taken.refused:
            self._remarks.append(
                f"{self._link} was saved from a copy older than a purge or a classification, so"
                f" {taken.refused} of its"
                " new or changed lines were not taken. Open it again, and repeat those edits."
            )
        if taken.oversized:
            await trio.to_thread.run_sync(self._back_up, redactor.redact(text))
        return taken.document

    async def _adopt_late_writes(self) -> None:
        for replaced in list(self._replaced):
            content = await _settled_content(replaced)
            changed, replaced.content = content != replaced.content, content
            if replaced.until <= trio.current_time():
                self._replaced.remove(replaced)
                replaced.file.close()
            if changed and content.strip():
                self._late, self._stale = await self._adopt(content), True

    def _back_up(self, text: str) -> None:
        disk.make_folder(self._set_aside)
        backup = self._set_aside / f"MEMORY-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.md"
        disk.write_file(backup, text.encode())
        logger.warning(
            "MEMORY.md was over the limit; its weakest rules are now facts", backup=str(backup)
        )

    def _follow(self, *paths: Path) -> None:
        try:
            for path in paths:
                self._watcher.follow(path, self._file_changed)
        except OSError as error:
            logger.warning("MEMORY.md is only read when rules are asked for", cause=error.strerror)

    def _file_changed(self) -> None:
        self._wake.set()

    def _later(self, seconds: float) -> None:
        self._wake_at = trio.current_time() + seconds
        self._wake.set()


async def _settled_content(replaced: _Replaced) -> bytes:
    """Between an editor's write and its truncation, the old text's end would pass for a rule."""
    descriptor = replaced.file.fileno()
    for _ in range(_SETTLE_ATTEMPTS):
        content = os.pread(descriptor, rules_file.FILE_BYTES_MAX, 0)
        if content == replaced.content or rules_file.age(descriptor) >= SETTLE_SECONDS:
            break
        await trio.sleep(SETTLE_SECONDS)
    return content


def _snapshot(tx: Transaction) -> tuple[int, list[Memory]]:
    """The stamp moves with each purge too, which tells the buffers from before it."""
    stamp = max(queries.last_rule_change(tx.db), tombstones.last_purge(tx.db))
    return stamp, queries.mirrored_at(tx.db, tx.seq)
