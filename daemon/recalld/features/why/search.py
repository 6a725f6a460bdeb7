"""Finding the episodes that changed a file or a line, on one snapshot."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice

import apsw

from recalld.features.callers.callers import Caller
from recalld.features.episodes import work, written
from recalld.features.episodes.cutting import Committed, Edit, Turn
from recalld.features.episodes.work import Span
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.why.matching import Makers
from recalld.features.why.repository import Lineage

_EPISODES_READ_MAX = 300
_EDITORS_OF_COMMIT_MAX = 3
_SLACK_MICROS = 60 * 10**6


@dataclass(frozen=True)
class Target:
    """`path` starts at the top of the worktree, and `whole` at that of the file system.

    If nothing has that name, any path will do that has this `ending`.
    """

    path: str | None
    whole: str | None
    ending: str | None


@dataclass
class Finding:
    """An episode with those of its edits and commits that concern the file."""

    session: Session
    turns: list[Turn]
    edits: list[Edit]
    commits: list[Committed]
    labels: list[str] = field(default_factory=list)

    @property
    def last(self) -> Edit | Committed:
        own: list[Edit | Committed] = [*(self.edits or self.commits)]
        return max(own, key=lambda each: each.at)


class Search:
    def __init__(
        self, db: apsw.Connection, where: Caller, target: Target, lineage: Lineage
    ) -> None:
        self._db = db
        self._where = where
        self._lineage = lineage
        self._session = cache(partial(sessions.by_number, db))
        self._makers = Makers(work.committing(db, where) if lineage.changes else [])
        self._names = dict(lineage.former)
        self._paths: dict[Span, set[str]] = {}
        if target.path is not None:
            self._gather(target.path, target.whole)
        for name in lineage.former:
            self._gather(name)
        if lineage.origin:
            # The line may have come from another file.
            self._gather(lineage.origin.path)
        self.by_ending = not (self._paths or lineage.exists or lineage.changes)
        if target.ending and self.by_ending:
            self._gather_ending(target.ending)

    @property
    def paths(self) -> list[str]:
        return sorted({path for paths in self._paths.values() for path in paths})

    def of_file(self, after: int | None) -> Iterator[Finding]:
        """Also those that committed it, since a script or `git mv` changes files too."""
        subjects: dict[Span, set[str]] = {span: set() for span in self._paths}
        for change in self._lineage.changes:
            for subject, span in self._makers.of(change, set(self._paths)):
                subjects.setdefault(span, set()).add(subject)
        return self._read(
            {span: said for span, said in subjects.items() if span.at >= (after or 0)}
        )

    def of_line(self) -> list[Finding]:
        """Whoever wrote its text and whoever committed it. Of a bare brace, who may have."""
        origin, changes = self._lineage.origin, self._lineage.changes
        made: dict[Span, set[str]] = {}
        for subject, span in self._makers.of(origin, set(self._paths)) if origin else ():
            made.setdefault(span, set()).add(subject)
        committers = list(self._read(made))
        until = origin.committed_at + _SLACK_MICROS if origin else None
        if committers:
            until = max((each.at for one in committers for each in one.commits), default=until)
        wrote = next(filter(partial(self._wrote, until), committers), None)
        editors = [] if wrote else list(islice(self._editors(until), _EPISODES_READ_MAX))
        wrote = wrote or next(filter(partial(self._wrote, until), editors), None)
        if wrote:
            wrote.labels.append("wrote the line")
            committers = [each for each in committers if each is wrote or len(made) == 1]
        for each in committers:
            each.labels.append("committed the line")
        if wrote and wrote not in committers:
            return [*committers, wrote]
        if wrote or any(each.edits for each in committers):
            return committers
        if not committers and written.telling(self._lineage.text or ""):
            return []
        earlier = [each.at for each in changes if not origin or each.at < origin.at]
        since = [each for each in editors if each.last.at > max(earlier, default=0)]
        for each in since:
            each.labels.append("may have written the line")
        return [*committers, *since[:_EDITORS_OF_COMMIT_MAX]]

    def _editors(self, until: int | None) -> Iterator[Finding]:
        for each in self._read({span: set() for span in self._paths}):
            each.edits = [edit for edit in each.edits if not until or edit.at <= until]
            if each.edits:
                yield each

    def _wrote(self, until: int | None, finding: Finding) -> bool:
        """If so, its other edits are dropped, so that the turn of this one is shown."""
        line = written.telling(self._lineage.text or "")
        own = [
            edit
            for edit in (finding.edits if line else ())
            if (not until or edit.at <= until)
            and line <= written.telling(work.text_of(self._db, [edit]))
        ]
        finding.edits = own[:1] or finding.edits
        return bool(own)

    def _gather(self, name: str, whole: str | None = None) -> None:
        """A folder stands for all in it."""

        def within(path: str, top: str | None) -> bool:
            return top is not None and (top in ("", path) or path.startswith(f"{top}/"))

        for path, in_project, span in work.editing(self._db, self._where, os.path.basename(name)):
            # A session that was started above the repository is of another project.
            root = self._session(span.session).about.root
            absolute = os.path.join(root or "", path)
            if (in_project and within(path, name) and path[0] != "/") or within(absolute, whole):
                self._paths.setdefault(span, set()).add(path)

    def _gather_ending(self, ending: str) -> None:
        for path, in_project, span in work.editing(self._db, self._where, ending):
            if in_project and f"/{ending}/" in f"/{path}/":
                self._paths.setdefault(span, set()).add(path)

    def _read(self, subjects: dict[Span, set[str]]) -> Iterator[Finding]:
        """The latest first. A fork's copy of an episode is left out."""
        seen = set[int]()
        for span in sorted(subjects, key=lambda each: (-each.at, each.session)):
            session = self._session(span.session)
            turns = work.turns(self._db, session, span)
            edits = [e for turn in turns for e in turn.edits if self._concerns(span, e)]
            made = [each for turn in turns for each in turn.commits]
            commits = [each for each in made if each.subject in subjects[span]]
            found = Finding(session, turns, edits, commits or _following(made, edits))
            own = {each.entry for each in edits} or {each.entry for each in commits}
            if own - seen:
                seen |= own
                yield found

    def _concerns(self, span: Span, edit: Edit) -> bool:
        until = self._names.get(edit.path)
        return edit.path in self._paths.get(span, ()) and (not until or edit.at <= until)


def _following(made: Iterable[Committed], edits: list[Edit]) -> list[Committed]:
    """Where git cannot say which commit has the edits, it is most likely the next."""
    return [each for each in made if edits and each.at >= edits[0].at][:1]
