"""Which of the commits that sessions made is a commit of the repository. Pure."""

import re
from collections.abc import Sequence

from recalld.core.host.git import Change
from recalld.features.episodes.work import Span

_PULL_REQUEST = re.compile(r" \(#\d+\)$")
_SQUASHED = re.compile(r"^(?:\* |    )(\S.*)", re.MULTILINE)
_HOUR_MICROS = 3600 * 10**6
_TELLING_WORDS_MIN = 4


class Makers:
    """A rebase, an amendment or a squash changes the hash, and leaves the subject."""

    def __init__(self, made: Sequence[tuple[str, str, bool, Span]]) -> None:
        self._by_hash: dict[str, list[tuple[str, str, bool, Span]]] = {}
        self._by_subject: dict[str, list[Span]] = {}
        for hash, subject, in_project, span in made:
            self._by_hash.setdefault(hash[:7], []).append((hash, subject, in_project, span))
            if in_project:
                self._by_subject.setdefault(subject, []).append(span)

    def of(self, change: Change, editors: set[Span]) -> list[tuple[str, Span]]:
        """The episodes, each with the subject that it gave. `editors` edited the file."""
        subject = change.message.partition("\n")[0].strip()
        same = [e for e in self._by_hash.get(change.hash[:7], ()) if change.hash.startswith(e[0])]
        own = [(said, span) for _, said, in_project, span in same if in_project]
        # A session may have come in from another folder, but short hashes also collide.
        if exact := own or [(said, span) for _, said, _, span in same if said == subject]:
            return exact
        for wording in (subject, _PULL_REQUEST.sub("", subject)):
            named = self._by_subject.get(wording, ())
            span = min(named, key=lambda each: abs(each.at - change.at), default=None)
            if span and _is_plausible(wording, span, change, editors):
                return [(wording, span)]
        # A squash has the files of all its commits, so each must have edited this one.
        return [
            (wording, span)
            for wording in _SQUASHED.findall(change.message)
            for span in self._by_subject.get(wording.strip(), ())
            if span in editors and span.at <= change.committed_at + _HOUR_MICROS
        ]


def _is_plausible(subject: str, span: Span, change: Change, editors: set[Span]) -> bool:
    """Anyone may have called a commit "Fix lint"."""
    telling = len(subject.split()) >= _TELLING_WORDS_MIN
    near = abs(span.at - change.at) <= _HOUR_MICROS
    return near or (span in editors and (telling or abs(span.at - change.at) <= 24 * _HOUR_MICROS))
