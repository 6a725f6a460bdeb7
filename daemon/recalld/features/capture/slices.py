"""Recording one slice of a transcript, within a transaction."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import apsw
from msgspec.structs import replace

from recalld.core.config import Settings
from recalld.core.store.writer import Transaction
from recalld.features.capture import joining, recording, revisions
from recalld.features.capture.events import SourceRead
from recalld.features.capture.loading import Loaded, Reading
from recalld.features.capture.purged import mark_copy, stays_gone, without_purged_words
from recalld.features.capture.reader import Slice
from recalld.features.capture.recording import AppendOutcome
from recalld.features.projects.folders import Folder, with_remote
from recalld.features.retention import retention_terms
from recalld.features.retention.retention_terms import RetentionTerms
from recalld.features.sessions import commands, purging, queries
from recalld.features.sessions.events import Described
from recalld.features.sessions.placement import Arrival
from recalld.features.sessions.queries import Session
from recalld_protocol import limits

Folders = Mapping[str | None, Folder | None]


def folders_in(part: Slice) -> set[str | None]:
    return {part.header.cwd, *part.moves.values()}


def own_folder(part: Slice, folders: Folders) -> Folder | None:
    return with_remote(folders[part.header.cwd], part.header.remote)


def with_visits(
    tx: Transaction, settings: Settings, about: Described, part: Slice, folders: Folders
) -> Described:
    """Only of folders in which what it said may be stored."""
    for folder in filter(None, map(folders.get, dict.fromkeys(part.moves.values()))):
        if folder.repository and folder.root != about.root:
            there = retention_terms.working_in(tx.db, about, folder)
            if retention_terms.terms(tx.db, settings, there).retained:
                about = joining.visited(tx, about, folder)
    return about


def record(
    tx: Transaction, settings: Settings, loaded: Loaded, progress: SourceRead, folders: Folders
) -> AppendOutcome:
    """Refuses, with no entry stored, if it cannot be told whether they may be."""
    reading, part, id = loaded.reading, loaded.part, progress.session
    bare = Described(session=id, harness=progress.format)
    part.arrivals = revisions.told_apart(tx.db, bare, part.arrivals)
    part.arrivals = without_purged_words(tx.db, bare, part.arrivals, afresh=reading.afresh)
    original = mark_copy(tx, bare, part.arrivals)
    if not reading.live and stays_gone(tx.db, bare, part.arrivals):
        return AppendOutcome(unstored=part.arrivals)
    stored, folder = queries.find(tx.db, id), own_folder(part, folders)
    known = {**part.header.about, "harness": progress.format, "path": progress.path}
    said = _said(known, stored, reading)
    # The transcript still has what a purge took out of the description, its own path included.
    purged = purging.was_purged(tx.db, id)
    frozen = purged and not reading.live and bool(stored or original)
    branch = None if purged else known.get("branch")
    known.pop("branch", None)
    if purged:
        said.clear()
    if frozen and original and not stored:
        commands.save(tx, None, _placed_as(original, bare))
    if frozen:
        del known["path"]
    elif folder:
        joining.by_remote(tx, folder)
    session = recording.describe(tx, settings, id, None if frozen else folder, **known)
    about = retention_terms.working_in(tx.db, session.about, folder) if folder else session.about
    stretches = _stretches(tx.db, settings, about, part, folders)
    outcome = AppendOutcome()
    for terms, arrivals in stretches:
        outcome += recording.append(tx, terms, session, arrivals, live=reading.live)
        session = queries.require(tx.db, id)
    if not frozen:
        about = replace(session.about, visiting=terms.about.visiting)
        if outcome.placed:
            about = with_visits(tx, settings, about, part, folders)
        commands.save(tx, session, about)
    if branch and branch != session.about.branch:
        recording.describe(tx, settings, id, branch=branch)
    # A harness takes a session's name from what was said in it.
    if said and terms.stores(tx.now) and not outcome.unstored:
        recording.describe(tx, settings, id, **said)
    if part.size and (not frozen or session.about.path == progress.path):
        tx.emit(progress)
    return outcome


def _stretches(
    db: apsw.Connection, settings: Settings, about: Described, part: Slice, folders: Folders
) -> list[tuple[RetentionTerms, list[Arrival]]]:
    """The arrivals in runs, each with the retention of the folder that it was said in."""
    stretches: list[tuple[RetentionTerms, list[Arrival]]] = []
    for start, stop in pairwise([*sorted({0, *part.moves}), None]):
        if folder := folders.get(part.moves.get(start or 0)):
            about = retention_terms.working_in(db, about, folder)
        if not stretches or stretches[-1][0].about.visiting != about.visiting:
            stretches.append((retention_terms.terms(db, settings, about), []))
        stretches[-1][1].extend(part.arrivals[start:stop])
    return stretches


def _placed_as(original: Described, copy: Described) -> Described:
    place = ("cwd", "root", "main", "folder", "folder_name", "local_name", "home", "branch")
    return replace(copy, **{name: getattr(original, name) for name in place})


def _said(known: dict[str, Any], stored: Session | None, reading: Reading) -> dict[str, Any]:
    """Take out of `known` what is made of the session's text, and what would undo a choice."""
    before = stored.about if stored else Described(session="")
    # Another tool may mark each new session unasked, which must not beat recalld's own default.
    if reading.live and known.get("marked") and before.marked is not False:
        del known["marked"]
    said: dict[str, Any] = {
        name: known.pop(name) for name in ("name", "tags", "extra_context") if name in known
    }
    if tags := said.pop("tags", None):
        said["tags"] = tuple(dict.fromkeys((*before.tags, *tags)))[: limits.TAGS_MAX]
    if reading.afresh and before.extra_context is not None:
        said.pop("extra_context", None)
    return said
