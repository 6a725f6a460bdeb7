"""The notes that hooks leave when they cannot reach the daemon. They name a transcript, no text."""

import hashlib
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
import structlog

import recalld_harnesses as harnesses
from recalld.core.config import Config
from recalld.core.log import disk
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.features.agents.pi import PiSettings
from recalld.features.agents.presence import Presence, Sighting
from recalld.features.agents.settings import AgentSettings
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld.features.sessions.erasable import SESSIONS
from recalld_protocol import overrides, processes, wire
from recalld_protocol.common import FilePath, Name, Overrides
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()


class _Note(msgspec.Struct, kw_only=True):
    session: Name
    harness: Name
    cwd: FilePath | None = None
    transcript: FilePath | None = None
    subagent_transcript: FilePath | None = None
    overrides: Overrides | None = None
    process: tuple[int, int] | None = None
    ended: bool = False


_notes = msgspec.json.Decoder(_Note)


class Spool(Service):
    def __init__(self, folder: Path, store: Store, config: Config, presence: Presence) -> None:
        self._folder = folder
        self._store = store
        self._config = config
        self._presence = presence

    async def start(self) -> None:
        await self.drain()

    def leave(self, seen: Sighting) -> None:
        """Keep a report for which the log is not ready."""
        note = _Note(
            session=seen.session,
            harness=seen.harness,
            cwd=seen.folder.cwd if seen.folder else None,
            transcript=seen.transcript,
            subagent_transcript=seen.subagent_transcript,
            overrides=seen.overrides,
            process=seen.process,
        )
        data = msgspec.json.encode(note)
        disk.make_folder(self._folder)
        disk.write_file(self._folder / f"{hashlib.sha256(data).hexdigest()[:16]}.json", data)

    @asynccontextmanager
    async def erasing(self, erasure: Erasure) -> AsyncIterator[None]:
        """A note, or the draft of one, could have an erased session read again."""
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                note = path.read_text(errors="replace")
                named = any(json.dumps(session) in note for session in erasure[SESSIONS])
                if named or (erasure.text and erasure.text.within(note)):
                    disk.remove(path)
        yield

    async def drain(self) -> None:
        """A session's launches cannot be told apart, so one without retention speaks for all."""
        notes = sorted(self._read(), key=lambda found: found[2])
        forbidding = {
            note.session: note.overrides
            for _, note, _ in notes
            if overrides.forbids_retention(note.overrides)
        }
        for path, note, written in notes:
            with suppress(Refusal):
                if await self._is_wanted(note):
                    await self._presence.note(
                        Sighting(
                            session=note.session,
                            harness=note.harness,
                            folder=await probe(note.cwd),
                            transcript=note.transcript,
                            subagent_transcript=note.subagent_transcript,
                            overrides=forbidding.get(note.session, note.overrides),
                            process=note.process,
                            alive=self._is_alive(note, written),
                            backdated=note.session in forbidding,
                        )
                    )
                path.unlink(missing_ok=True)

    async def _is_wanted(self, note: _Note) -> bool:
        """Without a daemon to ask, an extension cannot know that it is switched off."""
        if not harnesses.runs_extension(note.harness):
            return True
        folder, settings = await probe(note.cwd), self._config.settings
        where = await self._store.read(lambda db: callers.resolve(db, settings, None, folder))
        return where.settings.with_environment(note.overrides or {}, "launch")[PiSettings].enabled

    def _read(self) -> list[tuple[Path, _Note, float]]:
        found = []
        for path in self._folder.glob("*.json"):
            try:
                found.append(
                    (path, wire.decode_json(_notes, path.read_bytes()), path.stat().st_mtime)
                )
            except ValueError:
                logger.warning("a damaged note was dropped from the spool")
                path.unlink(missing_ok=True)
            except OSError:
                continue
        return found

    def _is_alive(self, note: _Note, written: float) -> bool:
        if note.ended or note.process:
            return not note.ended and bool(note.process and processes.is_running(note.process))
        return time.time() - written < self._config[AgentSettings].silence_minutes * 60
