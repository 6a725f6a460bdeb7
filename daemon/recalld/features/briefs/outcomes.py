"""What a session's commands show: what still fails, what passed, what was delivered. Pure.

Only checks, such as tests and builds, and git's changes say that for long. Any other command
matters only while it is the last, and until the user begins another task.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from recalld.features.briefs.clipping import one_line
from recalld.features.episodes.commits import PRINTED, SCRATCH_REPOSITORY, Made
from recalld.features.sessions import shell, verdicts
from recalld.features.sessions.activity import Ran, Touched
from recalld.features.sessions.shell import CHECKS, Purpose, Step

_COMMAND_CHARS = 140
_LINE_CHARS = 160
_FAILURE_LINES = 2
_OUTPUT_CHARS = 30_000

_FAILURE_MARKS = (
    re.compile(r"\bFAIL(?:ED)?:? (?!\s)|^not ok\b|[✗✖×]|\(fail\)|^CONFLICT\b|^panic:"),
    re.compile(r"\.\w+(?::\d+:\d+: |\(\d+,\d+\): error)"),
    re.compile(r"error\b|\bpanic|\bexception\b|\bfail|\bassert|\bcannot\b|^fatal", re.IGNORECASE),
)
_UNSTASHING = frozenset({"pop", "apply", "drop", "list", "show", "clear"})
_BARE = re.compile(r"(?:npm )?(?:error|ERR!)\W*|Exit code \d+", re.IGNORECASE)
_MESSAGE = re.compile(
    r"""\bcommit\b[^\n]{0,200}?"""
    r"""(?:<<-?\s*['"]?\w+[^\n]*\n\s*([^\n]+)|-\w*m +(?:"(?!\$\()([^\n"]+)|'([^\n']+)))"""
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
    new_task: bool = False
    amended: bool = False
    subjects: set[str] = field(default_factory=set)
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


def of(done: Sequence[Ran | Touched], folder: str | None, current: Container[str]) -> Outcomes:
    """`current` has the ids of the calls that were made for the latest task."""
    found, later = Outcomes(), _Later()
    for each in reversed(list(_without_baselines(done))):
        later.new_task = each.call not in current
        if isinstance(each, Touched):
            later.edited |= each.edited and each.path.rpartition(".")[2] not in ("md", "txt")
        elif not (each.declined or each.cancelled):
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
    git = [] if _is_trial(ran.command, folder) else [s for s in steps if s.purpose == "git"]
    commits = list(_commits(ran, git, output, failed=failed is not False))
    checks = _checks(steps)
    lasting = checks or git
    last = not (later.ran or later.edited or later.new_task)
    shown = _quoted(ran.command, every, lasting or steps, folder)
    since = " (before later edits)" * later.edited
    if ran.failed is None and last:
        found.running.append(shown)
    elif failed and (_still_fails(lasting, output, later) if lasting else last):
        found.failed.append(f"{shown}{since} → {_cause(output)}".removesuffix(" → "))
        found.failing |= not later.ran and bool(lasting)
    elif failed is False and (_adds_news(checks, later) if lasting else last and len(every) == 1):
        found.passed.append(f"{shown}{since}")
    amends = any("--amend" in step.words for step in git) and "[detached HEAD" not in output
    for sha, subject in reversed(commits):
        if not (later.amended or subject in later.subjects):
            found.delivered.append(" ".join(("commit", *sha.split(), subject)))
        later.subjects.add(subject)
        later.amended = amends
    later.ran = True
    later.committed |= bool(commits)
    for step in steps if failed is not None else ():
        # A command that failed may not have reached its later steps.
        if not failed or step is steps[0]:
            later.add(step, failed=bool(failed))


def _without_baselines(done: Sequence[Ran | Touched]) -> Iterator[Ran | Touched]:
    """While the work is stashed, a check is of the code without it."""
    stashed = False
    for each in done:
        baseline = False
        if isinstance(each, Touched):
            stashed &= not each.edited
        elif each.failed is not None and (stashed or "stash" in each.command):
            for step in shell.steps(each.command):
                if (action := shell.git_action(step)) == "stash":
                    stashed = _UNSTASHING.isdisjoint(step.words)
                stashed &= step.purpose != "git" and action not in ("checkout", "switch")
                baseline |= stashed and step.purpose in CHECKS
        if not baseline:
            yield each


def _checks(steps: Sequence[Step]) -> list[Step]:
    """A build that only precedes a trial run is none."""
    ignored = "build" if steps[-1].purpose == "other" else None
    return [step for step in steps if step.purpose in CHECKS and step.purpose != ignored]


def _still_fails(steps: Sequence[Step], output: str, later: _Later) -> bool:
    # Of several steps, the one that was run again is the one that failed.
    if any(map(later.supersedes, steps)):
        return False
    tried_again = any(step.purpose in later.purposes for step in steps)
    if tried_again and "command not found" in output:
        return False
    return not (later.committed and (later.edited or tried_again))


def _adds_news(checks: Sequence[Step], later: _Later) -> bool:
    """One pass for each kind of check is enough, and none that a later run has outdated."""
    return any(step.purpose not in later.purposes for step in checks)


def _is_trial(command: str, folder: str | None) -> bool:
    """A commit's message may say anything, and the project may itself lie in /tmp."""
    setting = command.partition("git commit")[0]
    return bool(SCRATCH_REPOSITORY.search(setting.replace(folder, ".") if folder else setting))


def _commits(ran: Ran, steps: Sequence[Step], output: str, *, failed: bool) -> Iterator[Made]:
    if not (count := sum(shell.git_action(step) == "commit" for step in steps)):
        return
    made = PRINTED.findall(output)
    if not (made or failed or "nothing to commit" in output):
        messages = _MESSAGE.findall(ran.command[:_OUTPUT_CHARS])
        made = [("", "".join(forms)) for forms in messages[:count]]
    yield from (Made(sha, one_line(subject, _LINE_CHARS)) for sha, subject in made)


def _cause(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    lines = [
        line for line in lines if not (verdicts.PASSING_LINE.search(line) or _BARE.fullmatch(line))
    ]
    marked = ([line for line in lines if mark.search(line)] for mark in _FAILURE_MARKS)
    telling = list(dict.fromkeys(next(filter(None, marked), lines[-1:])))
    return " | ".join(one_line(line, _LINE_CHARS) for line in telling[:_FAILURE_LINES])


def _quoted(command: str, every: Sequence[Step], steps: Sequence[Step], folder: str | None) -> str:
    """Of a script, only the steps that matter."""
    if (entered := _ENTERS_FOLDER.match(command)) and entered[1] == folder:
        command = command[entered.end() :]
    command = shell.unshortened(command)
    chatty = any(step.words[0] == "echo" for step in every)
    if chatty or "\n" in command.strip() or len(command) > _COMMAND_CHARS:
        command = "; ".join(
            "git commit" if shell.git_action(step) == "commit" else " ".join(step.words)
            for step in steps
        )
    return f"`{one_line(command, _COMMAND_CHARS)}`"
