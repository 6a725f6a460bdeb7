"""A session's work in a few lines. Pure."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from recalld.features.briefs.brief import Material
from recalld.features.episodes import excerpts, topics
from recalld.features.episodes.cutting import Result, Turn

Task = Sequence[Turn]

_FILES_SHOWN = 4
_ITEMS_SHOWN = 4
_REQUEST_CHARS = 120
_SUBJECT_CHARS = 80
_TOPIC_WEIGHT = 0.4


class Room(NamedTuple):
    tasks: int
    commits: int
    conclusion_chars: int


FOR_PEOPLE = Room(tasks=10, commits=4, conclusion_chars=240)
FOR_SEARCH = Room(tasks=3, commits=2, conclusion_chars=140)


def tells_something(task: Task) -> bool:
    return any(turn.result.statements or turn.edits or turn.commits for turn in task)


def main_turn(task: Task) -> Turn:
    """The last answer mostly says "pushed". The one that came with the work says what it was."""
    return max(task, key=lambda turn: (bool(turn.result.statements), len(files([turn]))))


def weightiest(tasks: Sequence[Task], count: int) -> list[Task]:
    """In their own order. Commits count most, then edits."""

    def weight(at: int) -> tuple[int, int]:
        return sum(len(turn.commits) for turn in tasks[at]), len(files(tasks[at]))

    return [tasks[at] for at in sorted(sorted(range(len(tasks)), key=weight, reverse=True)[:count])]


def done(tasks: Sequence[Task], room: Room) -> str:
    lines = [line for task in weightiest(tasks, room.tasks) for line in _task(task, room)]
    if (more := len(tasks) - room.tasks) > 0:
        lines.append(f"- and {more} more")
    edited = files([turn for task in tasks for turn in task])
    names = list(dict.fromkeys(path.rpartition("/")[2] for path, _ in edited.most_common()))
    return "\n".join(lines + [f"Edited: {_some(names, _FILES_SHOWN, ', ')}"] * bool(names))


def left_open(material: Material) -> str:
    last = excerpts.clipped(next(iter(material.requests), material.goal), _REQUEST_CHARS)
    lines = {
        "Still to do": _some(material.open, _ITEMS_SHOWN, "; "),
        "Still failing": material.failed[0] if material.failed else "",
        "No final answer to": last * material.mid_turn,
    }
    return "\n".join(f"{label}: {line}" for label, line in lines.items() if line)


def _task(task: Task, room: Room) -> list[str]:
    result = main_turn(task).result
    subjects = dict.fromkeys(each.subject for turn in task for each in turn.commits)
    made = _some([excerpts.clipped(each, _SUBJECT_CHARS) for each in subjects], room.commits, "; ")
    lines = (
        excerpts.clipped(result.request, _REQUEST_CHARS),
        conclusion(result, [*subjects], room.conclusion_chars),
        made and f"Committed: {made}",
    )
    return [f"{' ' if at else '-'} {line}" for at, line in enumerate(filter(None, lines))]


def conclusion(result: Result, subjects: list[str], chars: int) -> str:
    """The sentences nearest to what was asked and committed, as many as fit whole."""
    wanted = dict.fromkeys(topics.of(" ".join((result.request, *subjects))), _TOPIC_WEIGHT)
    first, *rest = excerpts.split(excerpts.conclusion(result.statements, wanted))
    fitting = (each for each in accumulate([first, *rest], "{} {}".format) if len(each) <= chars)
    return max(fitting, key=len, default=excerpts.clipped(first, chars))


def files(task: Task) -> Counter[str]:
    return Counter(edit.path for turn in task for edit in turn.edits)


def _some(items: Sequence[str], count: int, separator: str) -> str:
    more = len(items) - count
    return separator.join(items[:count]) + f" and {more} more" * (more > 0)
