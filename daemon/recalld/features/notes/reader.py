"""Reading files of notes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import trio

import recalld_harnesses as harnesses
from recalld.core.config import Config
from recalld.core.host.causes import cause_of
from recalld.core.privacy import redaction
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.store import Store
from recalld.features.capture.importer import note
from recalld.features.notes import splitting, storing, tables
from recalld.features.notes.changes import Draft
from recalld.features.notes.storing import NoteFile
from recalld.features.projects import folders
from recalld.features.projects import queries as projects
from recalld_harnesses.shared.notes import Note, Notes, text_of
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

NOTES_MAX = 2000
_HEADINGS_KEPT = 2
_INSTRUCTIONS = ("claude", "agents")


class NoteReader:
    def __init__(self, store: Store, config: Config, privacy: Privacy, rules: str) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._rules = rules
        # Two readings of one file must be stored in the order in which they were read.
        self._turn = trio.Lock()

    def recognises(self, path: str) -> bool:
        return path.lower().endswith((".md", ".markdown"))

    async def read(self, named: Iterable[str], within: Sequence[str], totals: Imported) -> None:
        """The `named` files, and the harnesses' own notes `within` those folders."""
        own = await trio.to_thread.run_sync(files_in, within, abandon_on_cancel=True)
        for path in dict.fromkeys((*named, *own, *await self.vanished(within))):
            await self.read_one(path, totals, named=path in named)

    async def vanished(self, within: Sequence[str]) -> list[str]:
        """A folder that is missing as a whole may only be unmounted."""
        sources = await self._store.read(tables.sources)

        def missing() -> list[str]:
            tops = tuple(f"{os.path.realpath(each)}/" for each in within if os.path.isdir(each))
            own = (each for each in sources if each.startswith(tops) and _owner(each))
            return [path for path in own if not os.path.lexists(path)]

        return await trio.to_thread.run_sync(missing, abandon_on_cancel=True)

    async def read_one(self, path: str, totals: Imported, *, named: bool = False) -> None:
        try:
            async with self._turn:
                known = await self._store.read(projects.folders)
                load = partial(self._load, path, known, self._privacy.redactor())
                file = await trio.to_thread.run_sync(load, abandon_on_cancel=True)
                stored = await self._store.maintain(
                    lambda tx: storing.store(tx, self._config.settings, file)
                )
        except (OSError, ValueError, LookupError, Refusal) as error:
            totals.failed_files += named
            totals.skipped_files += not named
            cause = (
                f"{error.message} {error.hint}" if isinstance(error, Refusal) else cause_of(error)
            )
            note(totals, [Problem(path.encode(errors="replace").decode(), None, cause)])
            return
        totals.files += 1
        totals.memories += stored.added
        totals.unretained_entries += stored.kept_out

    def _load(self, path: str, known: list[str], redactor: Redactor) -> NoteFile:
        owner = _owner(path)
        if path.encode(errors="replace").decode() != path:
            raise ValueError("its name is not UTF-8")
        if path == os.path.realpath(self._rules):
            raise ValueError("it is recalld's own list of rules")
        if owner and not os.path.lexists(path):
            return NoteFile(path, owner.harness.name, datetime.now(UTC), [], {})
        blocks = splitting.blocks(redaction.redacted(text_of(path), redactor))
        if owner:
            notes = list(owner.notes(path, blocks, known))
        else:
            folder = _project_of(Path(path), known)
            notes = [Note(each.headings, each.text, folder) for each in blocks]
        if len(notes) > NOTES_MAX:
            raise ValueError(f"it has over {NOTES_MAX:,} notes")
        return NoteFile(
            path=path,
            harness=owner.harness.name if owner else None,
            modified=datetime.fromtimestamp(os.path.getmtime(path), UTC),
            drafts=list(dict.fromkeys(map(_draft, notes))),
            folders={name: folders.probe(name) for name in {each.folder for each in notes} if name},
        )


def files_in(within: Iterable[str]) -> list[str]:
    tops = [os.path.realpath(each) for each in within]
    return [path for notes in _all_notes() for top in tops for path in notes.files_in(top)]


def _all_notes() -> Iterator[Notes]:
    return (each.notes for each in harnesses.every())


def _owner(path: str) -> Notes | None:
    return next((each for each in _all_notes() if each.owns(path)), None)


def _project_of(path: Path, known: list[str]) -> str | None:
    """The user's own instructions hold everywhere, and so do notes that lie in no project."""
    above = path.parent
    homes = (Path.home(), *(Path(each.home()) for each in harnesses.every()))
    if above == homes[0].resolve() or any(above.is_relative_to(h.resolve()) for h in homes[1:]):
        return None
    above = above.parent if above.name == ".claude" else above
    folder, instructs = folders.probe(str(above)), path.name.lower().partition(".")[0]
    return (
        folder.cwd
        if folder.repository or folder.root in known or instructs in _INSTRUCTIONS
        else None
    )


def _draft(found: Note) -> Draft:
    """Its first line has the headings that it needs to be understood."""
    title = " / ".join(each.strip("*_: ") for each in found.headings[-_HEADINGS_KEPT:])
    content = f"{title}:\n{found.text}" if title else found.text
    return Draft(content, len("".join(found.text.split())), found.folder)
