"""Where tools put their worktrees. Once one is removed, its path is all that is left. Pure."""

import re
from dataclasses import dataclass

_NESTED = r"(?:\.claude/worktrees|\.worktrees)/[^/]+"
_LAYOUTS = [
    re.compile(rf"(?:{pattern})(?=/|\Z)")
    for pattern in (
        r".*/\.codex/worktrees/[^/]+/(?P<name>[^/]+)",
        r".*/(?:conductor/workspaces|\.cursor/worktrees|\.claude-worktrees)/(?P<name>[^/]+)/[^/]+",
        rf"(?P<main>.*?/(?P<name>[^/]+))/{_NESTED}",
        r".*/(?P<name>[^/.][^/]*)[.-]worktrees/[^/]+",
    )
]
_WITHIN_NESTED = re.compile(rf"\A(?:{_NESTED}/)+")


@dataclass(frozen=True)
class Worktree:
    """`name` is its repository's. `main` is known only if the worktree lies inside that."""

    root: str
    name: str
    main: str | None


def worktree_of(path: str) -> Worktree | None:
    found = next(filter(None, (layout.match(path) for layout in _LAYOUTS)), None)
    return Worktree(found[0], found["name"], found.groupdict().get("main")) if found else None


def without_worktree(relative: str) -> str:
    """A path within a repository, less the worktree inside it that it leads through."""
    return _WITHIN_NESTED.sub("", relative)
