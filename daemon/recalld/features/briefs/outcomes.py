"""What a session's commands show: what still fails, what passed, what was delivered. Pure.

Only checks, such as tests and builds, and git's changes say that for long. Any other command
matters only while it is the last.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recalld.features.briefs.clipping import one_line
from recalld.features.episodes.commits import PRINTED, SCRATCH_REPOSITORY
from recalld.features.sessions import shell, verdicts
from recalld.features.sessions.activity import Ran, Touched
from recalld.features.sessions.shell import CHECKS, Purpose, Step

_COMMAND_CHARS = 140
_LINE_CHARS = 160
_FAILURE_LINES = 2
_OUTPUT_CHARS = 30_000

_DECLINED = re.compile(
    r"^The user doesn.t want|^<tool_use_error>|^Permission (?:to|for)"
    r"|Request interrupted|rejected by|aborted by user"
)
_FAILURE_MARKS = (
    re.compile(r"\bFAIL(?:ED)?:? (?!\s)|^not ok\b|[✗✖×]|\(fail\)|^CONFLICT\b|^panic:"),
    re.compile(r"\.\w+(?::\d+:\d+: |\(\d+,\d+\): error)"),
    re.compile(r"error\b|\bpanic|\bexception\b|\bfail|\bassert|\bcannot\b|^fatal", re.IGNORECASE),
)
_MESSAGE = re.compile(
    r"""\bcommit\b[^\n]*?(?:<<-?\s*['"]?\w+[^\n]*\n\s*|-a?m +["'](?!\$\())([^\n"]+)"""
)
_PULL_REQUEST = re.compile(r"^https://\S+/pull/\d+$", re.MULTILINE)
_ENTERS_FOLDER = re.compile(r"\Acd (\S+) && ")


@dataclass
class Outcomes:
    """Each list has the latest first. `failing` says that the work ended on a failure."""

    failed: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    running: list[str] = field(default_factory=list)
    delivered: list[str] = field(default_factory=list)
    failing: bool = False


@dataclass
class _Later:
    """What happened after the command that is being judged."""

    edited: bool = False
    committed: bool = False
    ran: bool = False
    steps: set[tuple[str, ...]] = field(default_factory=set)
    # None stands for a run over everything.
    targets: set[tuple[Purpose, str | None]] = field(default_factory=set)
    purposes: set[Purpose] = field(default_factory=set)
    actions: set[str | None] = field(default_factory=set)

    def add(self, step: Step, *, failed: bool) -> None:
        self.steps.add(step.words)
        self.actions.add(shell.git_action(step))
        implied: list[Purpose] = [step.purpose]
        if step.purpose == "all" and not failed:
            implied += CHECKS
        elif step.purpose == "test" and not failed:
            implied.append("build")
        for purpose in implied:
            self.purposes.add(purpose)
            self.targets.update((purpose, target) for target in step.targets or [None])

    def supersedes(self, step: Step) -> bool:
        """Whether the step was run again, as it was or within a wider or a corrected command."""
        if step.purpose == "git":
            action = shell.git_action(step)
            return action in self.actions or (action != "push" and self.committed)
        if step.words in self.steps or step.purpose not in CHECKS:
            return step.words in self.steps
        wanted = (None, *(each for each in step.targets if not each.startswith("-")))
        return any((step.purpose, each) in self.targets for each in wanted)


def of(done: Sequence[Ran | Touched], folder: str | None) -> Outcomes:
    found, later = Outcomes(), _Later()
    for each in reversed(done):
        if isinstance(each, Touched):
            later.edited |= each.edited and each.path.rpartition(".")[2] not in ("md", "txt")
        elif not _DECLINED.search(each.output[:200]):
            _judge(each, found, later, folder)
    return found


def _judge(ran: Ran, found: Outcomes, later: _Later, folder: str | None) -> None:
    every = shell.steps(ran.command)
    steps = [step for step in every if step.purpose != "routine"]
    if ran.failed is False and "gh pr create" in ran.command:
        found.delivered += (f"pull request {url}" for url in _PULL_REQUEST.findall(ran.output))
    if not steps:
        return
    output = verdicts.plain(ran.output)
    failed = verdicts.failed(ran, every, steps[-1], output)
    git = [] if SCRATCH_REPOSITORY.search(ran.command) else [s for s in steps if s.purpose == "git"]
    commits = list(_commits(ran, git, output, failed=failed is not False))
    checks = [step for step in steps if step.purpose in CHECKS]
    lasting = checks or git
    last = not (later.ran or later.edited)
    shown, since = (
        _quoted(ran.command, lasting or steps, folder),
        " (before later edits)" * later.edited,
    )
    if ran.failed is None and last:
        found.running.append(shown)
    elif failed and (_still_fails(lasting, later) if lasting else last):
        found.failed.append(f"{shown}{since} → {_cause(output)}".removesuffix(" → "))
        found.failing |= not later.ran and bool(lasting)
    elif failed is False and (_adds_news(checks, later) if lasting else last and len(every) == 1):
        found.passed.append(f"{shown}{since}")
    found.delivered += reversed(commits)
    later.ran = True
    later.committed |= bool(commits)
    for step in steps if failed is not None else ():
        # A command that failed may not have reached its later steps.
        if not failed or step is steps[0]:
            later.add(step, failed=bool(failed))


def _still_fails(steps: Sequence[Step], later: _Later) -> bool:
    # Of several steps, the one that was run again is the one that failed.
    if any(map(later.supersedes, steps)):
        return False
    tried_again = any(step.purpose in later.purposes for step in steps)
    return not (later.edited and later.committed) and not (tried_again and later.committed)


def _adds_news(checks: Sequence[Step], later: _Later) -> bool:
    """One pass for each kind of check is enough, and none that a later run has outdated."""
    return any(step.purpose not in later.purposes for step in checks)


def _commits(ran: Ran, steps: Sequence[Step], output: str, *, failed: bool) -> Iterator[str]:
    if not any(shell.git_action(step) == "commit" for step in steps):
        return
    if made := PRINTED.findall(output):
        yield from (f"commit {sha} {one_line(subject, _LINE_CHARS)}" for sha, subject in made)
    elif not failed and (message := _MESSAGE.search(ran.command[:_OUTPUT_CHARS])):
        yield f"commit {one_line(message[1], _LINE_CHARS)}"


def _cause(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not verdicts.PASSING_LINE.search(line)]
    marked = ([line for line in lines if mark.search(line)] for mark in _FAILURE_MARKS)
    telling = list(dict.fromkeys(next(filter(None, marked), lines[-1:])))
    return " | ".join(one_line(line, _LINE_CHARS) for line in telling[:_FAILURE_LINES])


def _quoted(command: str, steps: Sequence[Step], folder: str | None) -> str:
    """Of a script, only the steps that matter."""
    if (entered := _ENTERS_FOLDER.match(command)) and entered[1] == folder:
        command = command[entered.end() :]
    command = shell.unshortened(command)
    if "\n" in command.strip() or len(command) > _COMMAND_CHARS:
        command = "; ".join(" ".join(step.words) for step in steps)
    return f"`{one_line(command, _COMMAND_CHARS)}`"
