"""What git knows of a file and of one of its lines.

Only committed contents are given to git. To read a working file it would run the repository's
filters, which can be any program.
"""

import os
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial

from recalld.core.host import git
from recalld.core.host.git import Change
from recalld_protocol.errors import Refusal

_SECONDS_MAX = 20
_COMMITS_MAX = 1000
_FILE_BYTES_MAX = 8 * 2**20


@dataclass
class Lineage:
    """`changes` have the newest first. Each `former` name has the time until which it counts.

    A line has its `text`, and the `origin` that last changed it if it is committed.
    """

    exists: bool
    changes: list[Change] = field(default_factory=list)
    former: dict[str, int | None] = field(default_factory=dict)
    text: str | None = None
    origin: Change | None = None
    problem: str | None = None


def trace(root: str, path: str, line: int | None) -> Lineage:
    """`path` starts at `root`."""
    whole = os.path.join(root, path)
    found = Lineage(os.path.lexists(whole))
    lines = _lines_up_to(whole, line) if line and found.exists else []
    found.text = lines[line - 1] if line and lines else None
    if not os.path.exists(f"{root}/.git") or os.path.isdir(whole):
        return found
    run = partial(git.run, root, "--literal-pathspecs", seconds=_SECONDS_MAX)
    try:
        if not run("rev-list", "-n1", "--all"):
            return found
        committed = _name_at_head(run("diff-index", "--cached", "-M", "-z", "HEAD"), path)
        log = run(*git.LOG, "--follow", f"-n{_COMMITS_MAX}", "--", committed)
        found.changes = _own(git.changes(log), committed)
        renames = {each.source: each.committed_at for each in found.changes if each.source}
        for name, until in ({committed: None} | renames).items():
            # A branch may go on under the old name. But another file may also have taken it.
            found.former[name] = until if os.path.lexists(f"{root}/{name}") else None
        found.former.pop(path, None)
        if line and lines and found.changes and found.changes[0].after:
            then = _split(run("cat-file", "blob", f"HEAD:{committed}"))
            if number := _number_in(then, lines, line):
                blame = ("blame", "--porcelain", "--no-textconv", "-w", "-M", "-C")
                told = run(*blame, f"-L{number},{number}", "HEAD", "--", committed)
                hash, name = _blamed(told)
                # A merge can be a line's origin too, where it settled a conflict.
                earlier = run(*git.LOG, "-m", "--no-renames", "-n1", hash, "--", name)
                found.origin = next(iter(git.changes(earlier)), None)
    except git.Failed as error:
        found.problem = str(error)
    return found


def _lines_up_to(path: str, line: int) -> list[str]:
    if not os.path.isfile(path) or os.path.getsize(path) > _FILE_BYTES_MAX:
        raise Refusal("invalid_params", f"{path} has no lines to look up.", "Leave out the line.")
    try:
        with open(path, "rb") as file:
            lines = _split(file.read())
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}."
        raise Refusal("storage", message, "Leave out the line.") from error
    if line > len(lines):
        message = f"{path} ends at line {len(lines)}."
        raise Refusal("invalid_params", message, "Give an earlier line, or none.")
    return lines


def _split(data: bytes) -> list[str]:
    """As git counts them."""
    lines = data.decode("utf-8-sig", errors="replace").split("\n")
    return [line.strip() for line in (lines if lines[-1] else lines[:-1])]


def _name_at_head(staged: bytes, path: str) -> str:
    """Its own, unless `git mv` has changed it since."""
    fields = os.fsdecode(staged).split("\0")
    moves = zip(fields, fields[1:], fields[2:], strict=False)
    renamed = (old for about, old, new in moves if new == path and " R" in about[-6:])
    return next(renamed, path)


def _own(changes: list[Change], path: str) -> list[Change]:
    """`--follow` also goes on into the file that this one was copied from."""
    names, own = {path}, []
    for change in changes:
        if change.path in names:
            own.append(change)
            names.add(change.source or path)
    return own


def _number_in(then: list[str], now: list[str], line: int) -> int | None:
    if then == now:
        return line
    for old, new, size in SequenceMatcher(None, then, now).get_matching_blocks():
        if new < line <= new + size:
            return old + line - new
    return None


def _blamed(porcelain: bytes) -> tuple[str, str]:
    """The commit, and the file that had the line then. Git quotes an unusual name as C does."""
    name = porcelain.partition(b"\nfilename ")[2].partition(b"\n")[0]
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return porcelain.split()[0].decode(), os.fsdecode(name)
