"""An episode in a few lines. Pure."""

import os
from collections.abc import Mapping, Set
from dataclasses import dataclass

from recalld.features.episodes import excerpts, topics
from recalld.features.episodes.cutting import Outline, is_test

_FILES_SHOWN = 2
_DESCRIBING_TOPICS_MIN = 2
# A later result must bear this much more on the topics than the main one, to be shown instead.
_MAIN_RESULT_LEAD = 1.25


@dataclass(frozen=True)
class Summary:
    """`cited` is the position of the entry that has the conclusion."""

    request: str
    conclusion: str
    commit: str
    files: tuple[str, ...]
    cited: int

    @property
    def gist(self) -> str:
        return " ".join((self.request, self.commit, self.conclusion))

    def text(self) -> str:
        more = len(self.files) - _FILES_SHOWN
        lines = {
            "Asked": self.request,
            "Result": self.conclusion,
            "Committed": self.commit,
            "Edited": ", ".join(self.files[:_FILES_SHOWN]) + f" and {more} more" * (more > 0),
        }
        return "\n".join(f"{label}: {line}" for label, line in lines.items() if line)


def of(outline: Outline, wanted: Mapping[str, float], known: Set[str] = frozenset()) -> Summary:
    """With the result, the commit and the files that bear most on the `wanted` topics.

    `known` are all the topics that the reader has already.
    """

    def bearing(*texts: str) -> float:
        about = frozenset[str]().union(*map(topics.of, texts))
        return sum(weight for word, weight in wanted.items() if word in about)

    def place(path: str) -> tuple[bool, float]:
        stem, suffix = os.path.splitext(os.path.basename(path))
        return suffix == ".md" or is_test(stem), -bearing(stem)

    told = {each: excerpts.conclusion(each.statements, wanted, known) for each in outline.results}
    main = outline.results[0]
    result = max(
        told,
        key=lambda each: (
            (bearing(each.request, told[each]) + bearing(told[each]))
            * (_MAIN_RESULT_LEAD if each is main else 1)
        ),
    )
    commit = max(outline.commits, key=bearing, default="")
    # A request for a branch or a test run may have led to real work, and does not describe it.
    done = frozenset[str]().union(*map(topics.of, (commit, *result.statements)))
    describes = not done or len(topics.of(result.request) & done) >= _DESCRIBING_TOPICS_MIN
    return Summary(
        request=result.request if describes else "",
        conclusion=told[result],
        commit=commit,
        files=tuple(sorted(outline.files, key=place)),
        cited=result.cited,
    )
