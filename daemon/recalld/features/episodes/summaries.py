"""An episode in a few lines. Pure."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from recalld.features.episodes import excerpts, topics
from recalld.features.episodes.cutting import Outline

_FILES_SHOWN = 3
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


def of(outline: Outline, wanted: Mapping[str, float]) -> Summary:
    """With the result, the commit and the files that bear most on the `wanted` topics."""

    def bearing(*texts: str) -> float:
        about = frozenset[str]().union(*map(topics.of, texts))
        return sum(weight for word, weight in wanted.items() if word in about)

    main = outline.results[0]
    result = max(
        outline.results,
        key=lambda each: (
            bearing(each.request, *each.statements) * (_MAIN_RESULT_LEAD if each is main else 1)
        ),
    )
    names = dict.fromkeys(map(os.path.basename, outline.files))
    return Summary(
        request=result.request,
        conclusion=excerpts.conclusion(result.statements, wanted),
        commit=max(outline.commits, key=bearing, default=""),
        files=tuple(sorted(names, key=lambda name: -bearing(os.path.splitext(name)[0]))),
        cited=result.cited,
    )
