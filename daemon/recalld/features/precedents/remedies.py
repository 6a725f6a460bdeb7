"""What was tried between an error and the next try of the same command, and if it worked. Pure."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from recalld.features.episodes import excerpts, topics
from recalld.features.precedents.error_lines import Line
from recalld.features.precedents.moves import Move, Refused, Said
from recalld.features.precedents.runs import Run
from recalld.features.sessions.activity import Ran, Touched

_MOVES_AHEAD = 40
_COMMANDS_MAX = 3
_FILES_MAX = 2
_ERRORS_MAX = 2
_REASON_CHARS = 220
_BEARING_MIN = 2
_EDIT = "edit "
_NOTHING = frozenset[str](), ""
_HABITS = (
    (re.compile(r"fmt\b|\bformat\b"), re.compile("(?i)format|fmt|style|indent")),
    (
        re.compile(r"\b(?:build|compile)\b"),
        re.compile("(?i)find|found|no such|resolve|module|export|stale|date|exist|buil[dt]"),
    ),
)
_FILE_COMMAND = re.compile(r"(?:rm|mkdir|chmod|cp|ln) ")
_DERIVED = re.compile(r"cache|node_modules|\b(?:dist|build|target|venv|lock|env)\b")
_CONFIGURATION = re.compile(
    r"^\.|\.(?:toml|ya?ml|json|ini|cfg|conf|mod)$|config\.|conftest|requirements|[a-z]file$"
)
_EXPLAINS = re.compile(
    r"\b(?:because|caused?|the (?:fix|problem|issue|reason)\b|needs?|requires?|must|missing"
    r"|instead of|fixed (?:it )?by)\b",
    re.IGNORECASE,
)


class Attempt(NamedTuple):
    """`position` is the failed command's, and `cited` that of the next try.

    `means` name what was tried, alike in every session. `text` is empty if it did not work.
    It came `at_once` if the agent did nothing else first.
    """

    error: int
    position: int
    cited: int
    means: frozenset[str]
    text: str
    at_once: bool


@dataclass
class _Between:
    """What was done since the failure."""

    commands: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    unknown_edits: bool = False
    # Once a try has failed otherwise, edits are about that new error.
    moved_on: bool = False

    def add(self, what: Run | Touched | Said) -> None:
        if isinstance(what, Run) and what.failed is False:
            self.commands += what.preparations()
            self.tasks += what.tasks()
        if self.moved_on:
            return
        if isinstance(what, Run):
            self.unknown_edits |= what.rewrites_files
        elif isinstance(what, Said):
            self.said.append(what.text)
        elif what.edited and not what.path.endswith(".md"):
            self.files.append(os.path.basename(what.path))


def attempts(moves: Sequence[Move]) -> Iterator[Attempt]:
    done = [
        (at, Run(what) if isinstance(what, Ran) else what)
        for at, what, _ in moves
        if not isinstance(what, Refused)
    ]
    for index, (position, what) in enumerate(done):
        if isinstance(what, Run) and what.failed and what.errors and not what.rewrites_files:
            yield from _after(position, what, done[index + 1 : index + _MOVES_AHEAD])


def _after(
    position: int, first: Run, later: Sequence[tuple[int, Run | Touched | Said]]
) -> Iterator[Attempt]:
    # Errors further down mostly follow from the first.
    errors, between = dict(islice(first.errors.items(), _ERRORS_MAX)), _Between()
    for index, (at, run) in enumerate(later):
        if not (isinstance(run, Run) and run.failed is not None and run.repeats(first)):
            between.add(run)
            continue
        recurring = errors.keys() & run.errors.keys()
        if not (recurring or run.passed):
            if run.failed and not (between.commands or between.files or run.additions(first)):
                return
            between.moved_on |= run.failed
            continue
        between.said += (w.text for _, w in later[index + 1 : index + 2] if isinstance(w, Said))
        for key in sorted(recurring) or errors:
            means, text = _tried(first, run, between, errors[key])
            if means and (recurring or text):
                at_once = not recurring and _opens(later, run, means)
                yield Attempt(key, position, at, means, "" if recurring else text, at_once)
        return


def _opens(
    later: Sequence[tuple[int, Run | Touched | Said]], second: Run, means: frozenset[str]
) -> bool:
    """Whether the remedy was the first thing to happen, apart from the agent's own words."""
    first = next(what for _, what in later if not isinstance(what, Said) or what.by_user)
    return first is second or (
        isinstance(first, Run) and not means.isdisjoint(first.preparations())
    )


def _tried(first: Run, second: Run, between: _Between, error: Line) -> tuple[frozenset[str], str]:
    """Nothing if it cannot be told which of the things done made the difference."""
    edited = between.files or between.unknown_edits
    if edited and (error.located or not second.wraps(first)):
        return _edit(first, between, error)
    own = [each for each in second.preparations() if each not in first.preparations()]
    changes = [each for each in own if _may_mend(each, error)] or second.additions(first)
    commands = [each for each in dict.fromkeys(between.commands) if _may_mend(each, error)]
    if not (between.commands or changes) and len(set(between.tasks)) == 1:
        commands = between.tasks[:1]
    if len(commands) > _COMMANDS_MAX:
        return _NOTHING
    after = ", ".join(f"`{each}`" for each in commands)
    if not changes:
        return frozenset(commands), f"It passed after {after}."
    text = second.shown and f"It passed as `{second.shown}`{after and f', after {after}'}."
    return frozenset((*commands, *changes)), text


def _may_mend(command: str, error: Line) -> bool:
    """Agents format, build and tidy up by habit, so that counts only if the error calls for it."""
    if _FILE_COMMAND.match(command):
        name = os.path.basename(command.split()[-1].strip("'\"").rstrip("/*"))
        return bool(name and name in error.text) or bool(_DERIVED.search(command))
    return all(calls.search(error.text) for habit, calls in _HABITS if habit.search(command))


def _edit(first: Run, between: _Between, error: Line) -> tuple[frozenset[str], str]:
    names = list(dict.fromkeys(between.files))
    # A compiler names the place to mend, and the next fault like it is elsewhere.
    if error.located or between.unknown_edits or len(names) > _FILES_MAX:
        return _NOTHING
    if all(step.purpose in ("git", "routine") for step in first.steps):
        return _NOTHING
    reason = _reason(between.said, error, names)
    told = reason or all(map(_CONFIGURATION.search, names))
    after = "".join(f" and `{each}`" for each in between.commands[-1:] if _may_mend(each, error))
    text = f"It passed after an edit of {' and '.join(names)}{after}. {reason}".strip()
    return frozenset(f"{_EDIT}{name}" for name in names), text if told else ""


def _reason(said: Sequence[str], error: Line, names: Sequence[str]) -> str:
    """The sentence that explains this very error, if there is one."""

    def bearing(sentence: str) -> int:
        named = any(name in sentence for name in names)
        return len(topics.of(sentence) & topics.of(error.text)) + named

    told = (each for text in said for each in excerpts.statements(text) if _EXPLAINS.search(each))
    best = max(told, key=bearing, default="")
    return excerpts.clipped(best, _REASON_CHARS) if bearing(best) >= _BEARING_MIN else ""


def best(newest_first: Iterable[Attempt], failed: Run) -> Attempt | None:
    """What worked most often, of all that has not failed since. A command beats an edit."""
    spoilt = [failed.manner.union(failed.preparations())]
    worked: dict[frozenset[str], list[Attempt]] = {}
    for each in newest_first:
        if not each.text:
            spoilt.append(each.means)
        elif not any(each.means <= tried for tried in spoilt):
            worked.setdefault(each.means, []).append(each)

    def worth(means: frozenset[str]) -> tuple[bool, int]:
        return not min(means).startswith(_EDIT), len(worked[means])

    return worked[max(worked, key=worth)][0] if worked else None
