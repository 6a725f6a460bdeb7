"""What a session was doing, taken from its entries without a model. Pure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from recalld.core.text import sentences, terms
from recalld.core.text.stopwords import STOPWORDS
from recalld.features.sessions.activity import Ran, Touched, activities
from recalld_protocol.entries import Block, Role, Text, ToolCall

Said = tuple[Role, Sequence[Block]]

_REQUEST_CHARS = 400
_LINE_CHARS = 200
_REQUEST_WORDS_MIN = 3
_FAILURE_LINES = 2

_QUOTED = re.compile(r"^ *>.*", re.MULTILINE)
_SLASH_COMMAND = re.compile(r"/(?:compact|clear|exit|quit|model|resume|status|recall)\b")
# The same words order at the start of a clause, and describe within one: "the tests don't pass".
_CLAUSE = r"(?:^\W*|[,:(] ?| - |\b(?:and|but|so|then|please|just|also|we|you|let['’]?s|should|to) )"
_FORBIDS = re.compile(
    rf"{_CLAUSE}(?:don['’]?t|do not|never|always|avoid)\b|\bi (?:don['’]?t|do not|never) want\b"
    r"|\bmust(?:n['’]?t)?\b(?! have been| be an? (?:bug|typo))|\b(?:not|never) allowed\b"
    r"|\bleave\b.*\b(?:alone|as (?:it )?is|untouched|be)\b|\bhands off\b|\boff[- ]limits\b"
    r"|^\W*(?:please )?(?:no|stop|keep|only|use|stick|stay)\b(?![,.!])",
    re.IGNORECASE,
)
_PREFERS = re.compile(
    r"\b(?:make sure|should(?:n['’]?t| not| stay| remain| only)|prefer|no need|remember to"
    r"|from now on)\b",
    re.IGNORECASE,
)
# These narrow an order, but just as often a report of what happened.
_NARROWS = re.compile(r"\b(?:has to|have to|instead of|rather than|without|only)\b", re.IGNORECASE)
_REPORTS = re.compile(
    r"^\W*(?:\w+, )*(?:i|it|this|that|there)\b(?! (?:want|need|has to))"
    r"|\b(?:is|are|was|were|there['’]s)\b|\bonly \w+(?:[^s\W]s|ed)\b",
    re.IGNORECASE,
)
_ONLY_LOOKS = re.compile(
    r"(?:cd \S+ && )?(?:ls|cat|head|tail|nl|sed -n|grep|rg|find|fd|tree|pwd|echo|wc|which|stat|file"
    r"|recall(?! lease run)|git (?:status|diff|log|show|branch|blame|grep))(?![\w-])[^&;]*$"
)
# Such a command exits as its last part does, so only its output can tell of a failure.
_HIDES_STATUS = re.compile(r"\|&?\s*(?:head|tail|tee|cat|grep|rg|sed|true)\b[^&;]*$")
_SURE_FAILURE = re.compile(
    r"\bFAIL(?:ED)?\b|^not ok\b|^Traceback\b|\b[1-9]\d* fail(?:ed|ing)\b|^npm (?:error|ERR!)"
    r"|\berror(?: [A-Z]+\d+|\[\w+\])?:|\] Error \d",
    re.MULTILINE,
)
_FAILURE_MARKS = (
    re.compile(r"\bFAIL(?:ED)?\b|^not ok\b|[✗✖×]"),
    re.compile(r"error\b|\bpanic|\bexception\b|\bfail|\bassert|\bcannot\b", re.IGNORECASE),
)


@dataclass(frozen=True)
class Material:
    """Each list is in order of worth, so that a short brief takes the first few."""

    goal: str
    requests: list[str]
    constraints: list[str]
    edited: list[str]
    read: list[str]
    failed: list[str]
    passed: list[str]
    last_answer: str
    unfinished: bool


def gather(entries: Sequence[Said], folder: str | None = None) -> Material:
    typed = [text for role, blocks in entries if role == "user" and (text := _prose(blocks))]
    typed = [text for text in typed if not _SLASH_COMMAND.match(text)]
    requests = [_clipped(text, _REQUEST_CHARS) for text in typed if _names_a_task(text)]
    requests = requests or [_clipped(text, _REQUEST_CHARS) for text in typed[:1]]
    answers = [text for role, blocks in entries if role == "assistant" and (text := _prose(blocks))]
    done = list(activities(block for _, blocks in entries for block in blocks))
    touched = [each for each in reversed(done) if isinstance(each, Touched)]
    ran = [
        _judged(each)
        for each in done
        if isinstance(each, Ran) and not _ONLY_LOOKS.match(each.command)
    ]
    # Only a command's last outcome says where things stand.
    latest = {each.command: each for each in ran}
    outcomes = [latest[command] for command in _unique(each.command for each in reversed(ran))]
    edited = _unique(_relative(each.path, folder) for each in touched if each.edited)
    read = _unique(_relative(each.path, folder) for each in touched)
    return Material(
        goal=requests[0] if requests else "",
        requests=[text for text in _unique(reversed(requests)) if text != requests[0]],
        constraints=_constraints(typed),
        edited=edited,
        read=[path for path in read if path not in edited],
        failed=[_failure(each) for each in outcomes if each.failed is not False],
        passed=[_quoted(each.command) for each in outcomes if each.failed is False],
        last_answer=_clipped(answers[-1], _REQUEST_CHARS) if answers else "",
        unfinished=bool(typed) and (not _ends_in_answer(entries) or bool(ran and ran[-1].failed)),
    )


def render(material: Material, items: int = 8) -> str:
    """With at most so many `items` under each heading."""
    sections = {
        "Goal": [material.goal],
        "Latest requests, newest first": _latest(material.requests, items),
        "The user's constraints": material.constraints[:items],
        "Files edited": first(material.edited, items * 2),
        "Commands that failed": material.failed[:items],
        "Commands that passed": material.passed[:items],
        "The agent's last words": [material.last_answer] if items > 1 else [],
    }
    return "\n".join(_section(name, lines) for name, lines in sections.items() if any(lines))


def ends(text: str, chars: int) -> str:
    """A long text has its point at either end."""
    return f"{text[: chars * 2 // 3]} … {text[-chars // 3 :]}" if len(text) > chars else text


def _latest(requests: Sequence[str], items: int) -> Sequence[str]:
    """Short ones are mostly replies, which mean little without the request before them."""
    least = max(1, items // 3)
    fitting = sum(
        chars <= least * _REQUEST_CHARS for chars in accumulate(map(len, requests[:items]))
    )
    return requests[: max(least, fitting)]


def _section(name: str, lines: Sequence[str]) -> str:
    return "\n- ".join((f"{name}:", *lines)) if len(lines) > 1 else f"{name}: {lines[0]}"


def first(lines: Sequence[str], count: int) -> list[str]:
    return [*lines[:count], *([f"and {len(lines) - count} more"] if len(lines) > count else [])]


def _prose(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text)).strip()


def _names_a_task(text: str) -> bool:
    words = terms.words(text[:_REQUEST_CHARS])
    return len(words) >= _REQUEST_WORDS_MIN and any(word not in STOPWORDS for word in words)


def _ends_in_answer(entries: Sequence[Said]) -> bool:
    """A summary or a command that the user ran afterwards is no new task."""
    for role, blocks in reversed(entries):
        if role == "tool" or (role == "assistant" and any(isinstance(b, ToolCall) for b in blocks)):
            return False
        if (text := _prose(blocks)) and not _SLASH_COMMAND.match(text):
            return role == "assistant"
    return True


def _constraints(typed: Sequence[str]) -> list[str]:
    """Outright orders before preferences, and among either the latest first."""
    said = _unique(sentence for text in reversed(typed) for sentence in _statements(text))
    firm = [sentence for sentence in said if _FORBIDS.search(sentence)]
    return firm + [each for each in said if each not in firm and _is_preference(each)]


def _is_preference(sentence: str) -> bool:
    narrows = _NARROWS.search(sentence) and not _REPORTS.search(sentence)
    return bool(narrows or _PREFERS.search(sentence))


def _statements(text: str) -> Iterator[str]:
    for sentence in sentences.of(_QUOTED.sub("", text)):
        if " " in sentence and len(sentence) <= _LINE_CHARS * 2 and not sentence.endswith("?"):
            yield sentence


def _judged(ran: Ran) -> Ran:
    hidden = ran.failed is False and _HIDES_STATUS.search(ran.command[-_LINE_CHARS:])
    return replace(ran, failed=True) if hidden and _SURE_FAILURE.search(ran.output) else ran


def _failure(ran: Ran) -> str:
    if ran.failed is None:
        return f"{_quoted(ran.command)} (it had not finished)"
    lines = [line.strip() for line in ran.output.splitlines() if line.strip()]
    marked = ([line for line in lines if mark.search(line)] for mark in _FAILURE_MARKS)
    telling = next(filter(None, marked), lines[-1:])[:_FAILURE_LINES]
    said = " | ".join(_clipped(line, _LINE_CHARS) for line in telling)
    return f"{_quoted(ran.command)} → {said}" if said else _quoted(ran.command)


def _quoted(command: str) -> str:
    return f"`{_clipped(command, _LINE_CHARS)}`"


def _clipped(text: str, chars: int) -> str:
    """One line."""
    return " ".join(ends(text, chars).split())


def _relative(path: str, folder: str | None) -> str:
    return _clipped(path.removeprefix(f"{folder}/") if folder else path, _LINE_CHARS)


def _unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
