"""What recalld proposes to keep from past sessions. Only accepting one makes it a memory."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import Count, Empty, FilePath, Name, Params, Positive, Time, Write
from recalld_protocol.memory import Added, Content, Kind

# What the user laid down or corrected; what they keep asking for; how a command has to be run.
LessonKind = Literal["preference", "habit", "command"]
ID_PREFIX = "l_"


class LessonEvidence(Struct, kw_only=True):
    """The user's sentence, or a command with its error and the form of it that worked.

    `context` is its session's extra context.
    """

    text: str
    session: str
    entry: str
    handle: str
    at: Time
    context: str | None = None


class Lesson(Struct, kw_only=True):
    """`support` counts the sessions that it came up in. `evidence` has a few of those.

    `becomes` is the kind of memory that accepting makes by default.
    """

    id: str
    kind: LessonKind
    text: str
    becomes: Kind
    project: str | None
    project_name: str | None
    support: int
    at: Time
    evidence: list[LessonEvidence]


class Lessons(Struct):
    lessons: list[Lesson]
    next_offset: int | None


class ListLessons(Params[Lessons], kw_only=True):
    """The open proposals, best first; of every project, unless a session or a folder narrows it."""

    method = "lesson.list"
    session: Name | None = None
    cwd: FilePath | None = None
    limit: Positive = 10
    offset: Count = 0


class AcceptLesson(Write[Added], kw_only=True):
    """Save a proposal as a memory of its project, in its own words or as `content`.

    Errors `not_found`, `rules_full`; `conflict` if it was accepted in another form.
    """

    method = "lesson.accept"
    stores_text = True
    id: Name
    kind: Kind | None = None
    content: Content | None = None


class DismissLesson(Write[Empty], kw_only=True):
    """Stop proposing it, also when it comes up again. Errors `not_found`, `conflict`."""

    method = "lesson.dismiss"
    id: Name
