"""The steps of a shell command, and what each is for. Pure."""

import re
from dataclasses import dataclass
from typing import Literal

# `all` runs several kinds of check. `routine` looks or tidies, and says nothing about the work.
Purpose = Literal["test", "lint", "build", "all", "git", "routine", "other"]
CHECKS: tuple[Purpose, ...] = ("test", "lint", "build", "all")

_READ_CHARS = 20_000
_HEREDOC = re.compile(
    r"<<-?\s*['\"]?(\w+)['\"]?([^\n]{0,300}+)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(
    r"""#[^\n]*|\d?>&\d|&&|\|\||\|&?|[;\n()]|(?:"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\\.|[^\s;|&()'"\\])++|&""",
    re.DOTALL,
)
_SEPARATORS = frozenset({"&&", "||", ";", "\n", "(", ")"})
_PREFIX = re.compile(
    r"\w+=.*|\d+[smh]?|time|timeout|env|sudo|npx|bunx|do|then|else|if|!|\{", re.DOTALL
)
_REDIRECTION = re.compile(r"\d?[<>]|&|#")
_ROUTINE = frozenset(
    """
    cd pushd popd ls cat head tail nl sed awk grep rg find fd tree pwd echo printf wc which type
    command stat file du df ps pgrep lsof sleep wait true false exit set export unset source test [
    [[ mkdir rmdir rm cp mv ln touch chmod diff cmp sort uniq cut tr jq xxd od date whoami open
    kill pkill for while until done fi } read mktemp tee curl gh recall gofmt
    """.split()
)
_GIT_CHANGES = frozenset({"commit", "push", "merge", "rebase", "pull", "cherry-pick"})
_ASKS = frozenset({"--help", "-h", "--version", "version", "help", "doc", "list", "-c", "-e", "-"})
_RUNNERS = frozenset(
    """
    run exec make just mise task npm pnpm yarn bun turbo uv poetry python python3 go cargo deno
    dotnet mvn gradle gradlew bundle rake mix
    """.split()
)
_NAMES: dict[Purpose, re.Pattern[str]] = {
    "routine": re.compile(r"(?:fmt|format|mod|env|info|view)\b"),
    "test": re.compile(r"(?:py|vi|unit|c|next)?tests?\b|(?:jest|mocha|rspec|tox|phpunit)$"),
    "lint": re.compile(r"[\w-]*lint\b|(?:ruff|biome|clippy|flake8|shellcheck|staticcheck)$"),
    "build": re.compile(r"(?:build|compile|typecheck|vet)\b|(?:tsc|mypy|pyright)$"),
    "all": re.compile(r"(?:check|verify|ci)$"),
}
_SELECTS = re.compile(r"--?(?:run|k|t|filter|grep|test-name-pattern)(?:=|$)")
_SHORTENS = re.compile(r" 2>&1| ?\| ?(?:head|tail)(?: -n)?(?: -?\d+)?(?= *(?:$|[;&\n]))")
_EVERYWHERE = frozenset({".", "./..."})


@dataclass(frozen=True)
class Step:
    """`targets` narrow it to some tests, files or variant. `filters` are what it is piped into."""

    words: tuple[str, ...]
    purpose: Purpose
    targets: frozenset[str] = frozenset()
    filters: tuple[str, ...] = ()


def steps(command: str) -> list[Step]:
    text = _HEREDOC.sub(r"\2", command[:_READ_CHARS].replace("\\\n", " "))
    pipelines: list[list[list[str]]] = [[[]]]
    for token in _TOKEN.findall(text):
        if token in _SEPARATORS:
            pipelines.append([[]])
        elif token in ("|", "|&"):
            pipelines[-1].append([])
        elif not _REDIRECTION.match(token) and (pipelines[-1][-1] or not _PREFIX.fullmatch(token)):
            pipelines[-1][-1].append(token)
    return [
        _step(words, tuple(each[0] for each in rest if each)) for words, *rest in pipelines if words
    ]


def unshortened(command: str) -> str:
    """Without what only cuts its output."""
    return _SHORTENS.sub("", command[:_READ_CHARS])


def git_action(step: Step) -> str | None:
    if step.words[0] != "git":
        return None
    after = zip(step.words, step.words[1:], strict=False)
    return next((word for last, word in after if word[0] != "-" and last not in ("-C", "-c")), None)


def _step(words: list[str], filters: tuple[str, ...]) -> Step:
    program = words[0].rpartition("/")[2]
    step = Step(tuple(words), "routine", filters=filters)
    if program == "git":
        return (
            Step(step.words, "git", filters=filters) if git_action(step) in _GIT_CHANGES else step
        )
    if words[:3] == ["recall", "lease", "run"] or (words[0] != program and program == "test"):
        program = ""
    if program in _ROUTINE or _ASKS.intersection(words[1:2] + words[-1:]):
        return step
    # What follows `--` is the real command, as with a wrapper that supplies secrets.
    starts = [0, *([words.index("--") + 1] if "--" in words[:-1] else [])]
    for start in starts:
        if found := _purpose(words[start:]):
            return Step(step.words, found[0], _targets(found[1]), filters)
    return Step(step.words, "other", filters=filters)


def _purpose(words: list[str]) -> tuple[Purpose, list[str]] | None:
    """By the first word that names no runner. Also the arguments after it."""
    for index, word in enumerate(words):
        name = word.rpartition("/")[2]
        if name in _RUNNERS or word.startswith("-"):
            continue
        found = (purpose for purpose, pattern in _NAMES.items() if pattern.match(name))
        if purpose := next(found, None):
            return purpose, words[index + 1 :]
        if not (index and words[index - 1].startswith("-")):
            return None
    return ("build", []) if words[0] == "make" else None


def _targets(arguments: list[str]) -> frozenset[str]:
    named = (word for word in arguments if _SELECTS.match(word) or not word.startswith("-"))
    return frozenset(
        word.strip("'\"").removesuffix("...").removeprefix("./").rstrip("/")
        for word in named
        if word not in (*_EVERYWHERE, "run", "check")
        and not _PREFIX.fullmatch(word.replace("=", " "))
    )
