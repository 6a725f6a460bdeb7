"""Cutting a branch of a session into episodes. Pure.

An *exchange* is a message of the user's with all that follows it. One that starts a task opens an
episode, and follow-ups such as "yes, do it" or "commit that" join the open one.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from recalld.features.episodes import excerpts, paragraphs, prompts, topics
from recalld.features.episodes.commits import SUBJECT, Made, made
from recalld.features.episodes.prompts import Kind
from recalld.features.sessions import activity
from recalld.features.sessions.description import project_path
from recalld.features.sessions.events import Described
from recalld_protocol.entries import Block, Role, Text, ToolCall

_TEST_FILE = re.compile("test|spec")
# An agent's notes to itself, and scratch files.
_NO_WORK = re.compile(r"/\.\w+/plans/|^/tmp/")
_LONG_TEXT_CHARS = 400
_SUBJECT_CHARS = 90
_STANDALONE_TOPICS_MIN = 5
_SHOWN_TOPICS_MIN = 3
_TEXT_CHARS = 1500
_REQUESTS_CHARS = 3000
_ANSWERS_CHARS = 4000
_FILES_MAX = 100
_MESSAGES_MAX = 12
_PARAGRAPHS_MAX = 10
_FINDING_CHARS_MIN = 200


class Step(NamedTuple):
    """An entry at its `position` in a session."""

    position: int
    entry: int
    at: int
    role: Role
    blocks: Sequence[Block]


class Result(Struct, frozen=True, array_like=True):
    """What one exchange came to. `cited` is the position of the entry that says so."""

    request: str
    statements: tuple[str, ...]
    cited: int


class Message(Struct, frozen=True, array_like=True):
    """What the agent said to a `request`. It is `final` if it ended its turn with that."""

    request: str
    paragraphs: tuple[str, ...]
    position: int
    final: bool
    main: bool


class Outline(Struct, frozen=True, omit_defaults=True):
    """What can be shown of an episode. The main answer and the most edited file come first."""

    request: str
    opening: int
    messages: tuple[Message, ...] = ()
    commits: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Episode:
    """`first` and `last` are positions. It has `topics` only if it is worth showing.

    `shapes` are those of the user's sentences, each with its entry.
    """

    first: int
    last: int
    at: int
    outline: Outline
    topics: frozenset[str]
    shapes: frozenset[tuple[int, int]]
    made: tuple[Made, ...]


class Edit(NamedTuple):
    """`entry` is the number of the one that has the `call`."""

    path: str
    at: int
    entry: int
    call: str


class Committed(NamedTuple):
    hash: str
    subject: str
    at: int
    entry: int


@dataclass(frozen=True)
class Turn:
    """An exchange with all that it changed. Its opening `entry` is the same in a fork."""

    result: Result
    entry: int
    began: int
    ended: int
    edits: list[Edit]
    commits: list[Committed]


@dataclass
class _Exchange:
    """`answer` is the last text with no tool call after it."""

    request: str
    opening: Step
    closing: Step
    answer: tuple[str, int] = ("", 0)
    longest: tuple[str, int] = ("", 0)
    findings: list[tuple[str, int]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    edit_calls: list[tuple[str, str]] = field(default_factory=list)
    commit_calls: list[tuple[str, Made]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.kind = prompts.kind(self.request)

    def add(self, step: Step) -> None:
        self.closing = step
        self.blocks += step.blocks
        for block in step.blocks if step.role == "assistant" else ():
            if isinstance(block, ToolCall):
                text = self.answer[0]
                if len(text) >= _FINDING_CHARS_MIN and excerpts.explains(text):
                    self.findings.append(self.answer)
                self.answer = ("", 0)
            elif isinstance(block, Text) and block.text.strip():
                self.answer = (block.text, step.position)
                self.longest = max(self.longest, self.answer, key=lambda each: len(each[0]))

    def close(self, about: Described) -> "_Exchange":
        for done in activity.activities(self.blocks):
            if isinstance(done, activity.Ran):
                self.commit_calls += ((done.call, each) for each in made(done, about.root))
                if done.failed is False and (subject := SUBJECT.search(done.command)):
                    self.commits.append(subject[subject.lastindex or 0].strip())
            elif done.edited and not _NO_WORK.search(path := project_path(about, done.path)):
                self.edits.append(path)
                self.edit_calls.append((done.call, path))
        self.blocks = []
        return self

    def told(self) -> tuple[list[str], int]:
        """Its statements, and the position of the entry that they are from."""
        if said := excerpts.statements(self.answer[0]):
            return said, self.answer[1]
        text, position = self.longest
        return excerpts.statements(text) if len(text) > _LONG_TEXT_CHARS else [], position


def episodes(steps: Iterable[Step], about: Described) -> Iterator[Episode]:
    """Paths become relative to their worktree, so that they agree between worktrees."""
    group: list[_Exchange] = []
    worked = False
    for exchange in _exchanges(steps, about):
        # A request that got no answer and changed nothing is restated by the next.
        if exchange.kind is Kind.TASK and worked:
            yield _episode(group)
            group, worked = [], False
        group.append(exchange)
        worked = worked or bool(exchange.answer[0] or exchange.edits)
    if group:
        yield _episode(group)


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def _exchanges(steps: Iterable[Step], about: Described) -> Iterator[_Exchange]:
    current, root = None, about.root
    for step in steps:
        texts = (b.text for b in step.blocks if isinstance(b, Text) and step.role == "user")
        request = prompts.typed("\n".join(texts))
        if request or not current:
            if current:
                # A refused call's result may come with the user's words.
                current.blocks += step.blocks
                yield current.close(about)
            current = _Exchange(request.replace(f"{root}/", "") if root else request, step, step)
        current.add(step)
    if current:
        yield current.close(about)


def _episode(group: Sequence[_Exchange]) -> Episode:
    head = max(group, key=lambda each: each.kind.value)
    messages = tuple(islice(_messages(group, head), _MESSAGES_MAX))
    edits = Counter(path for each in group for path in each.edits)
    files = sorted(edits, key=lambda path: (is_test(path), -edits[path], path))
    commits = [excerpts.clipped(text, _SUBJECT_CHARS) for each in group for text in each.commits]
    worth = (messages or commits) and (head.kind is not Kind.EMPTY or files)
    request, opening = _request(head, head), head.opening.position
    outline = Outline(request, opening, messages, tuple(commits), tuple(files[:_FILES_MAX]))
    return Episode(
        first=group[0].opening.position,
        last=group[-1].closing.position,
        at=group[-1].closing.at,
        outline=outline,
        topics=_topics(group, outline) if worth else frozenset(),
        made=tuple(commit for each in group for _, commit in each.commit_calls),
        shapes=frozenset(
            (shape, each.opening.entry)
            for each in group
            for _, shape in prompts.shapes(each.request)
            if shape is not None
        ),
    )


def _messages(group: Sequence[_Exchange], head: _Exchange) -> Iterator[Message]:
    """The answers, then what was found out on the way, the latest first."""
    # The last answer mostly says "pushed". The one that came with the work says what it was.
    by_work = sorted(group, key=lambda each: -len(set(each.edits)))
    answers = ((each, each.answer, True) for each in by_work)
    findings = ((each, found, False) for each in group[::-1] for found in each.findings[::-1])
    main = True
    for exchange, (text, position), final in chain(answers, findings):
        if said := tuple(paragraphs.of(text)[:_PARAGRAPHS_MAX]):
            yield Message(_request(exchange, head), said, position, final, main)
            main = False


def turns(steps: Sequence[Step], about: Described) -> list[Turn]:
    """The exchanges of one episode."""
    group = list(_exchanges(steps, about))
    calls = {
        block.id: (step.at, step.entry)
        for step in steps
        for block in step.blocks
        if isinstance(block, ToolCall)
    }

    def turn(each: _Exchange) -> Turn:
        head, (said, cited) = max(group, key=lambda other: other.kind.value), each.told()
        # A request that is too vague to be recalled unasked is still better than none.
        request = _request(each, head) or excerpts.request_line(head.request)
        return Turn(
            result=Result(request, tuple(said), cited if said else each.closing.position),
            entry=each.opening.entry,
            began=each.opening.at,
            ended=each.closing.at,
            edits=[Edit(path, *calls[call], call) for call, path in each.edit_calls],
            commits=[Committed(*made, *calls[call]) for call, made in each.commit_calls],
        )

    return list(map(turn, group))


def _request(exchange: _Exchange, head: _Exchange) -> str:
    """Its own if that can stand alone, or else the one that opened the episode."""
    standalone = len(topics.of(exchange.request[:_TEXT_CHARS])) >= _STANDALONE_TOPICS_MIN
    asked = exchange.request if standalone else head.request
    line = excerpts.request_line(asked)
    return line if len(topics.of(line)) >= _SHOWN_TOPICS_MIN or asked.startswith("#") else ""


def _topics(group: Sequence[_Exchange], outline: Outline) -> frozenset[str]:
    requests = "\n".join(each.request[:_TEXT_CHARS] for each in group)
    answers = (" ".join(each.paragraphs)[:_TEXT_CHARS] for each in outline.messages)
    names = (" ".join(os.path.splitext(path)[0].split("/")[-2:]) for path in outline.files)
    texts = (
        requests[:_REQUESTS_CHARS],
        "\n".join((*outline.commits, *answers))[:_ANSWERS_CHARS],
        *names,
        outline.request,
    )
    return frozenset(topics.sequence("\n".join(texts)))
