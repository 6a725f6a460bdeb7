"""What a command tries to do, and how a second try differs from the first. Pure."""

import re
from collections.abc import Iterator
from functools import cached_property

from recalld.features.precedents import error_lines
from recalld.features.sessions import shell, verdicts
from recalld.features.sessions.activity import Ran
from recalld.features.sessions.shell import CHECKS, Step

_SHOWN_CHARS = 160

# What these print is a file's or a log's, and running them mends nothing.
_LOOKING = frozenset(
    """
    cd pushd popd ls cat head tail nl sed awk grep rg find fd tree pwd echo printf wc which type
    command stat file du df ps pgrep lsof sleep wait true false exit set test [ [[ diff cmp sort
    uniq cut tr jq xxd od date whoami for while until done fi } read mktemp tee recall printenv
    """.split()
)
_GIT_LOOKING = frozenset(
    {"status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse"}
)
_PREPARES = re.compile(
    r"\b(?:install|sync|build|compile|generate|codegen|migrate|seed|setup|bootstrap|login|trust"
    r"|allow|fmt|format|tidy|vendor|clean|prune|reset|rebuild|restart|start|up|fetch|pull|rebase"
    r"|activate|submodule|set-url|switch)\b|--(?:fix|write)\b"
    r"|^\w+ (?:add|i|ci|get|update|upgrade)\b"
    r"|^(?:rm|mkdir|chmod|cp|ln|export|unset|source|kill|pkill|gofmt -w)\b"
)
_REWRITES = re.compile(r"\b(?:sed|perl) -\w*i|<<|\bgit (?:stash|checkout|restore)\b")
_KEEPS_ERRORS = frozenset({"head", "tail", "tee", "cat"})
_NO_PREPARATION = re.compile(r"^git (?:add|commit|stash|push)\b|--help| -[ce] |--dry-run|--check")
# Getting past a guard mends nothing, and nobody should be nudged to do it again.
_OVERRIDES = re.compile(
    r"--no-verify|--no-gpg-sign|gpgsign=false|\bpush\b.* (?:--force|-f\b)|reset --hard|\bsudo\b"
    r"|\bgit clean\b|--insecure|--admin\b|\brm -\w+ [\"']?(?:/|~|\$|\*|\.\.?(?:\s|$))",
    re.IGNORECASE,
)
_OUTPUT_ONLY = re.compile(r"-v+$|--verbose|-q$|--quiet|-+count\b|--force$|--no-color|-+run$|-[kt]$")
_SETTING = re.compile(r"(?:^|\s)([A-Z_][A-Z\d_]*=\S*)")


class Run:
    """One command. `failed` is None if nothing tells."""

    def __init__(self, ran: Ran) -> None:
        self.ran = ran
        self._every = shell.steps(ran.command)
        self.steps = [step for step in self._every if not _only_looks(step)]

    @cached_property
    def failed(self) -> bool | None:
        if not self.steps:
            return None
        return verdicts.failed(
            self.ran, self._every, self.steps[-1], verdicts.plain(self.ran.output)
        )

    @property
    def may_have_failed(self) -> bool:
        """A pipe or a later step can hide a failure from the exit status."""
        hidden = any(mark in self.ran.command.strip() for mark in "|;\n")
        return bool(self.steps) and (hidden or self.ran.failed is not False)

    @cached_property
    def errors(self) -> dict[int, error_lines.Line]:
        return error_lines.of(self.ran.output)

    @property
    def shown(self) -> str:
        """Empty if it is a script, or must not be recommended."""
        command = shell.unshortened(self.ran.command).strip()
        fits = len(command) <= _SHOWN_CHARS and "\n" not in command
        return command if fits and not _OVERRIDES.search(command) else ""

    def repeats(self, first: "Run") -> bool:
        """Whether it does all that `first` set out to do."""
        wanted = [step for step in first.steps if step.purpose != "routine"] or first.steps
        return all(any(_covers(own, step) for own in self.steps) for step in wanted)

    def additions(self, first: "Run") -> frozenset[str]:
        """The variables, wrappers and options that it has and `first` had not."""
        return self.manner - first.manner

    @cached_property
    def manner(self) -> frozenset[str]:
        """Its words, but for those that choose what to work on or how much to print."""
        words = (
            word
            for step in self.steps
            if step.purpose != "routine" or len(self.steps) == 1
            for word in step.words
            if not (_OUTPUT_ONLY.match(word) or _plain(word) in step.targets or word[0] in "\"'.")
        )
        return frozenset((*words, *_SETTING.findall(self.ran.command.partition("\n")[0])))

    def wraps(self, first: "Run") -> bool:
        """Whether it sets a new variable, or runs within a new wrapper such as `dotenv --`."""
        return any(each == "--" or _SETTING.match(each) for each in self.additions(first))

    def preparations(self) -> list[str]:
        """Its steps that are known to change the surroundings, such as an install or a build."""
        return [
            text
            for step, text in self._harmless_steps()
            if _PREPARES.search(" ".join(word for word in step.words if "/" not in word))
        ]

    def tasks(self) -> list[str]:
        """Its steps that may do anything: the project's own scripts and tasks."""
        return [
            text
            for step, text in self._harmless_steps()
            if step.purpose == "other" or step.words[0] == "make"
        ]

    @property
    def rewrites_files(self) -> bool:
        return bool(_REWRITES.search(self.ran.command))

    @property
    def passed(self) -> bool:
        """A filter such as `grep` may have dropped the error."""
        return self.failed is False and all(_KEEPS_ERRORS.issuperset(s.filters) for s in self.steps)

    def _harmless_steps(self) -> Iterator[tuple[Step, str]]:
        for step in self.steps:
            text = " ".join(step.words)
            unfit = _OVERRIDES.search(text) or _NO_PREPARATION.search(text) or "\n" in text
            if step.purpose not in ("test", "all") and not unfit and len(text) <= _SHOWN_CHARS:
                yield step, text


def _only_looks(step: Step) -> bool:
    return step.words[0] in _LOOKING or shell.git_action(step) in _GIT_LOOKING


def _covers(second: Step, first: Step) -> bool:
    if first.purpose == "git":
        return shell.git_action(second) == shell.git_action(first)
    names = [word for word in first.words if word[0] != "-"]
    if first.purpose in CHECKS:
        wide = not second.targets or (first.targets and first.targets <= second.targets)
        tool = [word for word in names if _plain(word) not in first.targets and word[0] != "."]
        # Compilers and linters each find faults of their own, but tests are the same tests.
        same = first.purpose == "test" or set(tool[-1:]) <= set(second.words)
        return second.purpose == first.purpose and bool(wide) and same
    if set(names) <= set(second.words):
        return True
    # Another program for the same arguments, as with python3 for python.
    return (
        len(names) > 1
        and second.words[1:] == first.words[1:]
        and first.purpose == second.purpose == "other"
    )


def _plain(word: str) -> str:
    return word.strip("'\"").removesuffix("...").removeprefix("./").rstrip("/")
