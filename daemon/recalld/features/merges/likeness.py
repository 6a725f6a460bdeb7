"""Which removed folders look like worktrees of one project. Pure."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from recalld.features.projects import layouts

_SHARED_FILES_MIN = 3


@dataclass(frozen=True)
class Candidate:
    """A project at `root`. Only a `stray` one, whose folder is gone, is proposed for a merge."""

    root: str
    stray: bool
    origin: str | None = None
    edited: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        worktree = layouts.worktree_of(self.root)
        return worktree.name if worktree else os.path.basename(self.root)

    @property
    def is_worktree(self) -> bool:
        return layouts.worktree_of(self.root) is not None


def groups(projects: Sequence[Candidate]) -> dict[str, list[str]]:
    """The strays, by the project that they seem to belong to."""
    # Each may join only one that comes before it, so there are no cycles.
    ordered = sorted(projects, key=lambda p: (p.stray, p.is_worktree, -len(p.edited), p.root))
    homes: list[Candidate] = []
    edited: dict[str, set[str]] = {}
    found: dict[str, list[str]] = {}
    for each in ordered:
        # Every project has a README.md and a package.json.
        files = {path for path in each.edited if "/" in path and not os.path.isabs(path)}
        if home := _home(each, files, homes, edited) if each.stray else None:
            found.setdefault(home, []).append(each.root)
        else:
            homes.append(each)
        edited.setdefault(home or each.root, set()).update(files)
    return {home: sorted(strays) for home, strays in sorted(found.items())}


def _home(
    stray: Candidate, files: set[str], homes: Sequence[Candidate], edited: dict[str, set[str]]
) -> str | None:
    """None if nothing points to one, or as much to two."""
    possible = [each for each in homes if not (stray.origin and each.origin)]
    shared = Counter({each.root: len(files & edited[each.root]) for each in possible})
    if stray.is_worktree:
        roots = [each.root for each in possible if each.name == stray.name]
    else:
        # `git worktree add ../shop-fix` looks like `shop-web`, so a name alone is too little.
        roots = [
            root
            for root, count in shared.items()
            if (count and stray.root.startswith(f"{root}-"))
            or count >= max(_SHARED_FILES_MIN, len(files) / 2)
        ]
    best = [root for root in roots if shared[root] == max(shared[each] for each in roots)]
    return best[0] if len(best) == 1 else None
