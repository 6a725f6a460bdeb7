"""Commands that failed as they were written, and then worked in another form. Pure.

Only the form may differ, with no edit in between: otherwise the code was at fault, or the agent
had moved on to something else.
"""

import os
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from recalld.core.privacy.audience import UNMARKED
from recalld.features.episodes import excerpts
from recalld.features.lessons.mentions import Mention
from recalld.features.sessions import shell, verdicts
from recalld.features.sessions.activity import Ran, Touched
from recalld.features.sessions.shell import CHECKS, Step

_ATTEMPTS = 4
_COMMAND_CHARS_MAX = 400
_ERROR_CHARS = 140
_OPENING_CHARS = 400
# What advice loses in weight if its error names no cause.
_UNEXPLAINED = 0.2

_NOT_FOUND = re.compile(
    r"command not found: ([\w.-]+)|(?<![\w.-])([\w.-]+): (?:command )?not found$", re.MULTILINE
)
_NO_SUCH_TASK = re.compile(
    r"missing script|no rule to make target|script not found|no task\b|does not contain recipe",
    re.IGNORECASE,
)
_BAD_OPTION = re.compile(
    r"(?:unknown|unrecognized|invalid|unexpected|no such) (?:flag|option|argument)s?\W+?(--[\w-]+)",
    re.IGNORECASE,
)
# The line that names a cause, or else one that only says that it failed.
_ERRORS = (
    re.compile(
        r"cannot|can't|\bnot |\bno |denied|refused|unknown|missing|is required", re.IGNORECASE
    ),
    re.compile(r"error|\bfail|fatal", re.IGNORECASE),
)
_LONG_PATH = re.compile(r"(?<!\S)[~/]\S{30,}?(?=:?(?:\s|$))")
_PASSING_TROUBLE = re.compile(r"timed out|rate limit|index\.lock|try again", re.IGNORECASE)
_VARIABLE = re.compile(r"(?<![\w=-])[A-Z][A-Z\d_]+=(?:\"[^\"]*\"|'[^']*'|[^\s;&|]*)")
# These change what is shown or how much is run, so that a failure only goes unseen.
_EVASIVE = re.compile(
    r"-[vqxkth]|--?(?:verbose|quiet|silent|run\b|count|filter|grep|help|json|skip|ignore|deselect"
    r"|exclude|force|no-verify|fix|write|update|short|pass|new|dry-run|version|reporter)"
    r"|\w*(?:DEBUG|LOG|SKIP|VERBOSE|UPDATE)"
)
_PREPARES = frozenset("install trust sync generate codegen download source use build up".split())
_RUNNER = re.compile(r"\b(npx|bunx) (\S+)")
_SCRIPT_RUNNERS = frozenset({"npm", "pnpm", "yarn", "bun"})
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


class _Form(NamedTuple):
    """A command, with its folder and its variables apart from its `steps`."""

    steps: tuple[Step, ...]
    folder: str | None
    variables: frozenset[str]
    shown: str

    @property
    def words(self) -> list[tuple[str, ...]]:
        """With the runners that `shell.steps` leaves out, since here they are the difference."""
        runners = {program: (runner,) for runner, program in _RUNNER.findall(self.shown)}
        return [
            (*runners.get(step.words[0], ()), *(w for w in step.words if not _VARIABLE.match(w)))
            for step in self.steps
        ]

    def is_same(self, other: "_Form") -> bool:
        setting = (self.folder, self.variables) == (other.folder, other.variables)
        return setting and self.words == other.words


class _Advice(NamedTuple):
    """Pieces of advice with the same `keys` are one."""

    text: str
    keys: Sequence[str]
    sessions_min: int = 1
    weight: float = 2.25


def within(done: Sequence[Ran | Touched]) -> list[tuple[str, Mention]]:
    """Each with the id of the call that worked, which mends only the last failure before it."""
    acts = [each for each in done if isinstance(each, Ran) or each.edited]
    found: dict[str, Mention] = {}
    for index, (act, after) in enumerate(pairwise(acts), start=1):
        tried_on = isinstance(after, Ran)
        if tried_on and isinstance(act, Ran) and _failed(act) and (before := _form(act)):
            found.update(_mended(act, before, acts[index : index + _ATTEMPTS]))
    return list(found.items())


def _mended(
    failure: Ran, before: _Form, following: Sequence[Ran | Touched]
) -> Iterator[tuple[str, Mention]]:
    output = verdicts.plain(UNMARKED.masked(failure.output))
    prepared: _Form | None = None
    for later in following:
        if isinstance(later, Touched):
            return
        if _failed(later) is not False or not (after := _form(later)):
            continue
        again = after.is_same(before)
        if again and prepared:
            advice, worked = _first(prepared.words[0], before), f"{prepared.shown}; {after.shown}"
        else:
            advice = _bad_option(output, before, after) or _other_form(output, before, after)
            worked = after.shown
        if advice and not _PASSING_TROUBLE.search(error := _error(output)):
            yield later.call, _mention(advice, later.call, before.shown, error, worked)
        if advice or again:
            return
        if _prepares(after.words[0]):
            prepared = after


def _mention(advice: _Advice, call: str, failed: str, error: str, worked: str) -> Mention:
    cause = f" ({error})" if error else ""
    return Mention(
        place=zlib.crc32(call.encode()),
        kind="command",
        text=f"{advice.text}{'' if _BAD_OPTION.search(error) else cause}.",
        quote=f"`{failed}` failed{cause}, and `{worked}` worked.",
        words=frozenset(f"${key}" for key in advice.keys),
        sessions_min=advice.sessions_min,
        weight=advice.weight - (0 if _ERRORS[0].search(error) else _UNEXPLAINED),
    )


def _failed(ran: Ran) -> bool | None:
    if ran.failed is None or len(ran.command) > _COMMAND_CHARS_MAX:
        return None
    if ran.failed or not any(mark in ran.command for mark in "|;\n"):
        return ran.failed
    opening = ran.output[:_OPENING_CHARS]
    if any(each.search(opening) for each in (_NOT_FOUND, _NO_SUCH_TASK, _BAD_OPTION)):
        return True
    every = shell.steps(ran.command)
    work = [step for step in every if step.purpose != "routine"]
    return verdicts.failed(ran, every, work[-1], verdicts.plain(ran.output)) if work else False


def _form(ran: Ran) -> _Form | None:
    shown = shell.unshortened(ran.command).strip()
    if "\n" in shown or "||" in shown:
        return None
    every = shell.steps(shown)
    folder = next((step.words[-1] for step in every if step.words[0] == "cd"), None)
    steps = tuple(step for step in every if step.words[0] not in ("cd", "echo", "export"))
    return _Form(steps, folder, frozenset(_VARIABLE.findall(shown)), shown) if steps else None


def _bad_option(output: str, before: _Form, after: _Form) -> _Advice | None:
    """A slip of the agent's, which is worth a note once it has made it twice."""
    if not (refused := _BAD_OPTION.search(output[:_OPENING_CHARS])):
        return None
    option = refused[1]
    old = next((words for words in before.words if option in map(_unvalued, words)), None)
    new = old and next((words for words in after.words if _name(words) == _name(old)), None)
    if not old or not new or option in map(_unvalued, new):
        return None
    others = [word for word in new if word.startswith("--") and word not in old]
    text = f"`{_name(old)}` has no option `{option}`"
    text += f"; `{others[0]}` worked in its place" if len(others) == 1 else ""
    return _Advice(text, [f"{_name(old)} {option}"], 2, 1.25)


def _other_form(output: str, before: _Form, after: _Form) -> _Advice | None:
    old, new = before.words[0], after.words[0]
    if after.words[1:] == before.words and _prepares(new):
        return _first(new, before)
    if len(after.steps) != len(before.steps):
        return None
    if after.words == before.words:
        return _other_setting(before, after)
    # A command that only looks fails when there is nothing to see.
    looks = before.steps[0].purpose in ("routine", "git") and not _is_missing(old, output)
    if looks or after.folder != before.folder:
        return None
    return (
        _more_options(old, new)
        or _other_program(old, new, missing=_is_missing(old, output))
        or _other_task(before.steps[0], after.steps[0], output)
    )


def _prepares(words: tuple[str, ...]) -> bool:
    return words[0] != "git" and not _PREPARES.isdisjoint(words[:5])


def _first(words: tuple[str, ...], before: _Form) -> _Advice | None:
    first, name = " ".join(words), _name(before.words[0])
    if before.words[0][0] in ("ls", "cat") or _prepares(before.words[0]):
        return None
    key = " ".join((words[0], *sorted(_PREPARES.intersection(words))))
    return _Advice(f"Run `{first}` first if `{name}` fails", [key])


def _other_setting(before: _Form, after: _Form) -> _Advice | None:
    name, added = _name(before.words[0]), sorted(after.variables - before.variables)
    if added and not any(map(_EVASIVE.match, added)):
        text = f"Run `{name}` with `{' '.join(added)}`. Without that it failed"
        return _Advice(text, list(map(_unvalued, added)))
    # An absolute path mostly takes the shell back to where it should have been.
    moved = after.folder and not before.folder and after.folder[0].isalpha()
    if moved and before.steps[0].purpose not in ("routine", "git"):
        text = f"Run `{name}` in `{after.folder}`. Elsewhere it failed"
        return _Advice(text, [f"{name} in {after.folder}"])
    return None


def _more_options(old: tuple[str, ...], new: tuple[str, ...]) -> _Advice | None:
    added = [word for word in new if word not in old and word != "--"]
    options = [word for word in added if word.startswith("-")]
    only_options = options and added[0] == options[0] and len(added) <= 2 * len(options)
    if not only_options or not set(old) <= set(new) or any(map(_EVASIVE.match, options)):
        return None
    text = f"Run `{_name(old)}` with `{' '.join(added)}`. Without that it failed"
    return _Advice(text, [" ".join((_name(old), *map(_unvalued, options)))])


def _other_program(old: tuple[str, ...], new: tuple[str, ...], *, missing: bool) -> _Advice | None:
    """The same command under a runner or by a path, or the same arguments for another program."""
    if old[0] == new[0]:
        return None
    names = [os.path.basename(word) for word in new]
    at = 1 if _RUNNER.match(" ".join(old)) else 0
    program = old[at]
    if program in names and _name((program, *new[names.index(program) + 1 :])) == _name(old[at:]):
        wrong, right = " ".join(old[: at + 1]), " ".join(new[: names.index(program) + 1])
        return _Advice(f"Use `{right}`, not `{wrong}`, which failed", [right])
    arguments, others = ([word for word in each[1:] if word != "run"] for each in (old, new))
    if arguments and arguments == others and (missing or _SUBCOMMAND.fullmatch(arguments[0])):
        return _instead(old, new, f"{old[0]} {new[0]}", 1)
    return None


def _other_task(old: Step, new: Step, output: str) -> _Advice | None:
    """Another command for the same check, over all that the first would have covered."""
    if old.purpose not in CHECKS or old.purpose != new.purpose or new.targets - old.targets:
        return None
    absent = _is_missing(old.words, output) or _NO_SUCH_TASK.search(output[:_OPENING_CHARS])
    names = _name(old.words), _name(new.words)
    # A task of the same runner that passes where another failed is a narrower one.
    if names[0] == names[1] or (old.words[0] == new.words[0] and not absent):
        return None
    return _instead(old.words, new.words, " ".join(names), 1 if absent else 2)


def _instead(old: tuple[str, ...], new: tuple[str, ...], key: str, sessions_min: int) -> _Advice:
    return _Advice(f"Use `{_name(new)}`, not `{_name(old)}`, which failed", [key], sessions_min)


def _is_missing(words: tuple[str, ...], output: str) -> bool:
    return any(words[0] in names for names in _NOT_FOUND.findall(output[:_OPENING_CHARS]))


def _name(words: tuple[str, ...]) -> str:
    """The program and its subcommands."""
    name = (*words[:1], *takewhile(_SUBCOMMAND.fullmatch, words[1:3]))
    # What `npm run` runs may come after its options.
    return " ".join(words if name[-1] == "run" and name[0] in _SCRIPT_RUNNERS else name)


def _unvalued(word: str) -> str:
    return word.partition("=")[0]


def _error(output: str) -> str:
    lines = [line[:_OPENING_CHARS] for line in output.splitlines()]
    lines = [line for line in lines if not verdicts.PASSING_LINE.search(line)]
    line = next((line for marks in _ERRORS for line in lines if marks.search(line)), "")
    return excerpts.clipped(" ".join(_LONG_PATH.sub("…", line).split()), _ERROR_CHARS).rstrip(".")
