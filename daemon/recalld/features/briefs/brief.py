"""What a session was doing, taken from its entries without a model. Pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from recalld.features.briefs import constraints, outcomes
from recalld.features.briefs.clipping import first, one_line
from recalld.features.briefs.todos import TodoList
from recalld.features.episodes import excerpts, prompts
from recalld.features.sessions.activity import Touched, activities
from recalld_protocol.entries import Block, Role, Text, ToolCall

# Of a subagent, only the calls and their results count.
Said = tuple[Role | Literal["subagent"], Sequence[Block]]

_REQUEST_CHARS = 400
_ANSWER_CHARS = 400
_LINE_CHARS = 200
_CLOSING_LINES = 5
_REQUESTS_SHOWN = 3
_OPENING_WORDS_MIN = 3
# An agent that has left its list alone for so many new tasks has abandoned it.
_TODO_TASKS_MAX = 2

_SLASH_COMMAND = re.compile(r"/(?:compact|clear|exit|quit|model|resume|status|recall)\b")
_NO_PROSE = re.compile(r"```.*?(?:```|\Z)|^ *\|[^\n]*|^#+ |^-{3,}$|\*\*", re.DOTALL | re.MULTILINE)
_GOES_ON = re.compile(r"(?::|\b(?:Let me(?! know)|Now (?:let me|I['’]ll))\b(?:[^.?\n]|\.\S)*\.?)\Z")
_OFFERS = re.compile(r"\bif you(?:['’]d)? (?:want|like)\b.*\.\Z", re.IGNORECASE)
_SCRATCH = re.compile(r"(?:/private)?/(?:tmp|var/folders)/")


@dataclass(frozen=True)
class Material:
    """Each list is in order of worth, so that a short brief takes the first few.

    `goal` is the first request, and `task` the latest that began something else. The session is
    `mid_turn` if the last has no final answer. What is `open` is `outdated` if files were edited
    for a later request.
    """

    goal: str
    task: str
    requests: list[str]
    constraints: list[str]
    open: list[str]
    outdated: bool
    done: list[str]
    edited: list[str]
    read: list[str]
    failed: list[str]
    passed: list[str]
    running: list[str]
    last_answer: str
    mid_turn: bool
    unfinished: bool


@dataclass(frozen=True)
class _Request:
    """`heard` is what the agent had just said."""

    text: str
    kind: prompts.Kind
    heard: str


@dataclass
class _Thread:
    """The conversation so far.

    `current` has the ids of the calls for the latest task, and `unlisted` of those for requests
    that came after the to-do list last changed.
    """

    asked: list[_Request] = field(default_factory=list)
    answer: str = ""
    todos: TodoList = field(default_factory=TodoList)
    since_todos: list[prompts.Kind] = field(default_factory=list)
    current: set[str] = field(default_factory=set)
    unlisted: set[str] = field(default_factory=set)

    def add(self, said: Said) -> None:
        role, blocks = said
        if role == "user" and (text := _typed(blocks)):
            self._ask(text)
        elif role == "assistant":
            self.answer = _prose(blocks) or self.answer
        calls = [block.id for block in blocks if isinstance(block, ToolCall)]
        self.current.update(calls)
        self.unlisted.update(calls if self.since_todos else ())
        if role != "subagent" and sum(map(self.todos.see, blocks)):
            self.since_todos, self.unlisted = [], set()

    def _ask(self, text: str) -> None:
        if self.asked and not self.answer and text.startswith(self.asked[-1].text.rstrip(".")):
            # The user broke off, added to the prompt and sent it again.
            self.asked.pop()
        kind = prompts.kind(text)
        self.asked.append(_Request(text, kind, self.answer))
        self.since_todos.append(kind)
        self.answer = ""
        if kind is prompts.Kind.TASK:
            self.current = set()


def gather(entries: Sequence[Said], folder: str | None = None) -> Material:
    thread = _Thread()
    for said in entries:
        thread.add(said)
    asked, answer, todos = thread.asked, thread.answer, thread.todos
    tasks_since_todos = thread.since_todos.count(prompts.Kind.TASK)
    left = todos.open() if tasks_since_todos < _TODO_TASKS_MAX else []
    acted = list(activities(block for _, blocks in entries for block in blocks))
    touched = [each for each in reversed(acted) if isinstance(each, Touched)]
    edited = _paths((each.path for each in touched if each.edited), folder)
    ran = outcomes.of(acted, folder, thread.current)
    telling = [each for at, each in enumerate(asked) if _tells(each, at, len(asked))]
    goal = _line(telling[0]) if telling else ""
    tasks = [each for each in telling[1:] if each.kind is prompts.Kind.TASK]
    began = any(role == "user" for role, _ in entries) and bool(asked or acted)
    mid_turn = began and not _ends_in_answer(entries)
    return Material(
        goal=goal,
        task=_line(tasks[-1]) if tasks else "",
        requests=[each for each in _unique(map(_line, reversed(telling[1:]))) if each != goal],
        constraints=constraints.of([(e.text, e.heard) for e in asked if not _is_plan(e.text)]),
        open=[
            one_line(each.text, _LINE_CHARS) + " (in progress)" * (each.status == "in_progress")
            for each in left
        ],
        outdated=any(each.edited and each.call in thread.unlisted for each in touched),
        done=[
            *(one_line(each.text, _LINE_CHARS) for each in reversed(todos.done() if left else [])),
            *_unique(ran.delivered),
        ],
        edited=list(edited),
        read=[
            path for path in _paths((each.path for each in touched), folder) if path not in edited
        ],
        failed=_unique(ran.failed),
        passed=_unique(ran.passed),
        running=ran.running,
        last_answer=one_line(" ".join(_NO_PROSE.sub("", answer).split()) or answer, _ANSWER_CHARS),
        mid_turn=mid_turn,
        unfinished=mid_turn or bool(began and (ran.failing or (left and not tasks_since_todos))),
    )


def continued(before: Material, own: Material) -> Material:
    """Of a session that went on with another's work. Earlier commands would be stale."""
    return replace(
        own,
        goal=before.goal,
        task=own.task or before.task,
        requests=_unique([*own.requests, *before.requests]),
        constraints=_unique([*own.constraints, *before.constraints]),
        open=own.open or before.open,
        outdated=own.outdated if own.open else before.outdated or bool(own.edited),
        done=_unique([*own.done, *before.done]),
        edited=_unique([*own.edited, *before.edited]),
    )


def render(material: Material, items: int = 8) -> str:
    """With at most so many `items` under each heading, and fewer of what matters less."""
    few = (items + 1) // 2
    to_do = "Still to do" + ", when the list was last updated" * material.outdated
    sections = {
        "First request" if material.task else "Goal": [material.goal],
        "Latest requests, newest first": _latest(material, items),
        "The user's constraints": material.constraints[:items],
        to_do: first(material.open, items),
        "Done, newest first": first(material.done, few),
        "Files edited": [", ".join(first(material.edited, items))],
        "Commands that failed": material.failed[:few],
        "Commands that passed": material.passed[:few],
        "Started, with no result": material.running,
        "The agent's last words": [material.last_answer] if items > 1 else [],
        "State": ["the last request has no final answer"] * material.mid_turn,
    }
    return "\n".join(_section(name, lines) for name, lines in sections.items() if any(lines))


def _latest(material: Material, items: int) -> list[str]:
    """Replies mean little without the request that began their task."""
    shown = material.requests[: min(items, max(_REQUESTS_SHOWN, items // 3))]
    if material.task in material.requests[len(shown) :] and items > 1:
        shown[-1] = material.task
    return [*shown[:1], *(one_line(each, _LINE_CHARS) for each in shown[1:])]


def _section(name: str, lines: Sequence[str]) -> str:
    return "\n- ".join((f"{name}:", *lines)) if len(lines) > 1 else f"{name}: {lines[0]}"


def _prose(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text)).strip()


def _typed(blocks: Sequence[Block]) -> str:
    text = prompts.typed(_prose(blocks))
    return "" if _SLASH_COMMAND.match(text) else text


def _tells(request: _Request, at: int, count: int) -> bool:
    """Assent and housekeeping matter only if the session began or ended with them."""
    names_work = request.text[0] == "/" or len(request.text.split()) >= _OPENING_WORDS_MIN
    return request.kind is not prompts.Kind.EMPTY or (at == 0 and names_work) or at == count - 1


def _is_plan(text: str) -> bool:
    """A plan that the user passes on is the agent's wording."""
    return text.startswith("# ")


def _question(answer: str) -> str:
    """The last question or offer near its end. Options or a remark may follow that."""
    lines = (
        line[-_ANSWER_CHARS:] for line in answer.rsplit("\n", _CLOSING_LINES)[-_CLOSING_LINES:]
    )
    said = (each.strip("* ") for line in lines for each in excerpts.split(line))
    asks = [each for each in said if each.endswith("?") or _OFFERS.search(each)]
    return asks[-1] if asks and len(asks[-1]) <= _LINE_CHARS else ""


def _line(request: _Request) -> str:
    if _is_plan(request.text):
        return f"Carry out the plan: {excerpts.request_line(request.text)}"
    line = one_line(request.text, _REQUEST_CHARS)
    if request.kind is prompts.Kind.EMPTY and (question := _question(request.heard)):
        return f'{line} (after the agent asked: "{question}")'
    return line


def _ends_in_answer(entries: Sequence[Said]) -> bool:
    """A summary or a command that the user ran afterwards is no new task."""
    for role, blocks in reversed(entries):
        if role == "tool" or (role == "assistant" and any(isinstance(b, ToolCall) for b in blocks)):
            return False
        if _typed(blocks) if role == "user" else _prose(blocks):
            return role == "assistant" and not _GOES_ON.search(_prose(blocks)[-_LINE_CHARS:])
    return True


def _paths(paths: Iterable[str], folder: str | None) -> dict[str, None]:
    relative = (path.removeprefix(f"{folder}/") if folder else path for path in paths)
    kept = (path for path in relative if not (folder and _SCRATCH.match(path)))
    return dict.fromkeys(one_line(path, _LINE_CHARS) for path in kept)


def _unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
