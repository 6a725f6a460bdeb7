"""Labelling hits whose files have since been deleted, renamed or largely rewritten."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import apsw
from msgspec.structs import replace

from recalld.core.host import deadline
from recalld.core.store import sql
from recalld.features.callers.callers import Caller
from recalld.features.drift import verdicts, worktree
from recalld.features.drift.verdicts import Gone, Versions
from recalld.features.episodes import work
from recalld.features.episodes.work import Span
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.sessions import description
from recalld.features.sessions import queries as sessions
from recalld_protocol.entries import Hit

# What git has not told by then goes without a label. A prompt's hook has 0.35 s in all.
_SECONDS, _HURRIED_SECONDS = 0.8, 0.15
_HITS_MAX = 30
_NAMES_MAX = 6
_LABELS_MAX = 2
# An episode that edited more is not about any one of them.
_OWN_FILES_MAX = 3
# Work that is older than this is taken to have been committed.
_UNCOMMITTED_MICROS = 7 * 86_400 * 10**6


@dataclass(frozen=True)
class Subject:
    """A file as it was `at` some time. `seen` says that it was then in this very checkout."""

    root: str
    path: str
    at: int
    seen: bool


def labelled(
    db: apsw.Connection,
    where: Caller,
    folder: Folder | None,
    hits: Sequence[Hit],
    paths: Sequence[str | None] | None = None,
    *,
    hurried: bool = False,
) -> list[Hit]:
    """The same hits, in order. `paths` has each one's file, if that is known."""
    if not hits:
        return []
    finder = _Finder(db, where, folder)
    subjects = [
        finder.subjects(hit, paths[at] if paths else None)
        for at, hit in enumerate(hits[:_HITS_MAX])
    ]
    seconds = _HURRIED_SECONDS if hurried else _SECONDS
    asked = defaultdict(set)
    for subject in (each for own in subjects for each in own):
        asked[subject.root].add((subject.path, subject.at))
    states: defaultdict[str, dict[worktree.Asked, Versions | Gone]] = defaultdict(dict)
    for root, wanted in asked.items():
        with suppress(TimeoutError, OSError):
            # Not under the folder's own name, or slow files would hold up its settings too.
            states[root] = deadline.look(
                f"{root}/*", partial(worktree.survey, root, wanted, seconds)
            )

    def label(hit: Hit, subject: Subject) -> str | None:
        state = states[subject.root].get((subject.path, subject.at))
        name = os.path.basename(subject.path)
        if isinstance(state, Gone):
            fate = f"renamed to {state.moved_to}" if state.moved_to else "deleted"
            return f"{name} since {fate}" if state.knew or subject.seen else None
        if state and verdicts.is_rewritten(state, partial(finder.written, hit, subject)):
            return f"{name} since largely rewritten"
        return None

    marked = []
    for hit, own in zip(hits, subjects, strict=False):
        found = list(filter(None, (label(hit, each) for each in own)))
        marked.append(replace(hit, labels=[*hit.labels, *found[:_LABELS_MAX]]) if found else hit)
    return [*marked, *hits[len(marked) :]]


class _Finder:
    """Which files a hit is about. The caller's own project is judged in the caller's worktree."""

    def __init__(self, db: apsw.Connection, where: Caller, folder: Folder | None) -> None:
        self._db = db
        self._settings = where.settings
        self._roots: dict[str | None, str] = {p.id: p.root for p in projects.known_here(db)}
        about = where.session.about if where.session else None
        own = about if about and about.root and not about.machine else folder
        self._branches = {own.root: own.branch} if own else {}
        if own and own.root:
            self._roots |= dict.fromkeys((None, where.project, where.folder), own.root)
        self._editing = cache(self._edits_in)

    def subjects(self, hit: Hit, known: str | None) -> list[Subject]:
        session = sessions.find(self._db, hit.session) if hit.session else None
        about = session.about if session else None
        root = self._roots.get(hit.project) or (about and self._roots.get(about.folder))
        if not root:
            return []
        edited = work.files_around(self._db, hit.session, hit.entry) if session else []
        names = verdicts.mentioned(hit.text)[:_NAMES_MAX]
        if about:
            names = [description.project_path(about, n) if n[0] == "/" else n for n in names]
        named = (self._path(hit, each.removeprefix(f"{root}/"), edited) for each in names)
        paths = [known] if known else list(dict.fromkeys(filter(None, named)))
        paths = paths or (edited if len(edited) <= _OWN_FILES_MAX else [])
        branch = self._branches.get(root)
        same = bool(about and about.root == root) and (not branch or hit.branch in (None, branch))
        return [
            Subject(root, path, sql.micros(hit.at), same and (path in edited or path == known))
            for path in paths
            if not path.startswith(("/", "~")) and ".." not in path.split("/")
        ]

    def written(self, hit: Hit, subject: Subject) -> str:
        """What was last written to the file up to the hit's time."""
        found = self._editing(hit.project, os.path.basename(subject.path))
        spans = [span for path, span in found if path == subject.path]
        ended = sorted((span for span in spans if span.at < subject.at), key=lambda span: span.at)
        running = sorted((span for span in spans if span.at >= subject.at), key=lambda s: s.at)
        edits = [
            edit
            for span in (*ended[-1:], *running[:1])
            for turn in work.turns(self._db, sessions.by_number(self._db, span.session), span)
            for edit in turn.edits
            if edit.path == subject.path and 0 <= subject.at - edit.at < _UNCOMMITTED_MICROS
        ]
        return work.text_of(self._db, edits)

    def _path(self, hit: Hit, name: str, edited: list[str]) -> str | None:
        """The end of a path stands for the one edited file that ends so."""

        def ending(paths: Sequence[str]) -> set[str]:
            return {path for path in paths if f"/{path}".endswith(f"/{name}")}

        found = ending(edited) or ending(
            [path for path, _ in self._editing(hit.project, os.path.basename(name))]
        )
        if len(found) == 1:
            return found.pop()
        # Without a folder, a name that no one edited is as likely to be code, as in `os.path`.
        return name if "/" in name or name in found else None

    def _edits_in(self, project: str | None, name: str) -> list[tuple[str, Span]]:
        where = Caller(self._settings, project=project)
        return [
            (path, span) for path, inside, span in work.editing(self._db, where, name) if inside
        ]
