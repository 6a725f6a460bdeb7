"""Reading a transcript once more, when its harness's reader has a new edition."""

from contextlib import closing
from functools import partial

import trio
from msgspec.structs import replace

import recalld_harnesses as harnesses
from recalld.core.config import Settings
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture import joining, recording, slices
from recalld.features.capture.comparison import Comparison, Position
from recalld.features.capture.events import SourceRead
from recalld.features.capture.loading import usable_cwd
from recalld.features.capture.reader import Reader, Slice, resumed
from recalld.features.projects.methods import probe
from recalld.features.retention import exclusions, retention_terms
from recalld.features.sessions import commands, purging, queries
from recalld.features.tombstones import tombstones

_SLICE_BYTES = 256 * 1024


def is_outdated(progress: SourceRead) -> bool:
    return progress.edition < harnesses.named(progress.format).transcripts.edition


async def reread(store: Store, settings: Settings, redactor: Redactor, earlier: SourceRead) -> None:
    """Correct what was read up to `earlier`. After an interruption it is simply done again.

    Raises OSError, NotATranscript or Refusal.
    """
    in_thread = trio.to_thread.run_sync
    unchanged = await in_thread(resumed, earlier.path, earlier)
    position, done = Position(), False
    with closing(await in_thread(Reader, earlier.path, None, redactor)) as reader:
        while not done:
            await store.foreground.stand_back()
            left = earlier.offset - reader.offset if unchanged else _SLICE_BYTES
            part = await in_thread(reader.next_slice, min(left, _SLICE_BYTES))
            done = part.last or bool(unchanged and reader.offset >= earlier.offset)
            progress = None
            if done:
                # A changed file's cursor must go on failing, so that it is read from its start.
                cursor = (unchanged and part.progress) or earlier
                edition = harnesses.named(earlier.format).transcripts.edition
                progress = replace(cursor, session=earlier.session, edition=edition)
            folders = {cwd: await probe(usable_cwd(cwd)) for cwd in slices.folders_in(part)}
            join = partial(_join, settings, earlier.session, part, folders)
            await store.maintain(join, background=True)
            step = partial(_correct, settings, earlier.session, part, position, progress)
            position = await store.maintain(step, background=True)


def _join(
    settings: Settings, id: str, part: Slice, folders: slices.Folders, tx: Transaction
) -> None:
    """The transcript still has any folder's name that a purge has erased."""
    erased = purging.was_purged(tx.db, id) or tombstones.any_text_purged(tx.db)
    if erased or not queries.find(tx.db, id):
        return
    if folder := slices.own_folder(part, folders):
        joining.by_remote(tx, folder)
    if (session := queries.require(tx.db, id)).size:
        commands.save(tx, session, slices.with_visits(tx, settings, session.about, part, folders))


def _correct(
    settings: Settings,
    id: str,
    part: Slice,
    position: Position,
    progress: SourceRead | None,
    tx: Transaction,
) -> Position:
    if not (session := queries.find(tx.db, id)):
        return position
    terms = retention_terms.terms(tx.db, settings, replace(session.about, visiting=None))
    if terms.retained:
        if progress:
            _describe(tx, settings, session, part)
        comparison = Comparison(tx.db, session, terms, position)
        if event := comparison.correction(part.arrivals):
            tx.emit(event)
        position = comparison.position
    if progress and (session.size or not purging.was_purged(tx.db, id)):
        tx.emit(progress)
    return position


def _describe(tx: Transaction, settings: Settings, session: queries.Session, part: Slice) -> None:
    about, id = part.header.about, session.about.session
    # A title is made of what was said, some of which may have been purged or withheld.
    is_whole = not (
        purging.was_purged(tx.db, id)
        or tombstones.any_text_purged(tx.db)
        or exclusions.extent(tx.db, session)[0]
    )
    name = about.get("name") if is_whole and not session.about.name else None
    recording.describe(tx, settings, id, name=name, subagent=about.get("subagent"))
