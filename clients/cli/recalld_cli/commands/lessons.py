"""What recalld proposes to keep, and the user's answer."""

from cyclopts import App

from recalld_cli import groups, options, output
from recalld_cli.connection import call, retained_session, show
from recalld_cli.options import Json, Limit, Offset, Where
from recalld_protocol import lessons, memory, observations

_EVIDENCE_SHOWN = 3

commands = App(
    name="lessons",
    help="List what past sessions suggest keeping, and accept or dismiss it.",
    group=groups.MOST_USED,
)


@commands.default
def listed(
    *, where: Where | None = None, limit: Limit = None, offset: Offset = 0, json: Json = False
) -> None:
    """List the proposals with their evidence, best first."""

    def render(found: lessons.Lessons) -> None:
        for each in found.lessons:
            _render(each)
        if found.lessons:
            output.note("Keep one with `recall lessons accept ID`, or drop it with `dismiss ID`.")
        else:
            output.warn("There are none. They come from corrections, repeats and fixed commands.")
        output.more(found.next_offset)

    given = options.given(limit=limit, offset=offset, **options.place(where))
    show(lessons.ListLessons(**given), json, render)


@commands.command
def accept(
    id: str, /, *, kind: memory.Kind | None = None, content: str | None = None, json: Json = False
) -> None:
    """Save a proposal as a memory of its project.

    Args:
        kind: By default a command becomes a fact, and any other a rule.
        content: Your own wording, or `-` to read it from standard input.
    """

    def render(added: memory.Added) -> None:
        output.say("Saved " if added.created else "Already saved as ", (added.id, "cyan"))
        if added.scope:
            output.note(f"Scope: {added.scope} ({memory.SCOPE_MEANINGS[added.scope]}).")
        for each in added.displaced:
            output.say(f"To make room, the rule {each} is now a fact tagged {memory.ARCHIVE_TAG}.")

    retained_session()
    content = content and options.text_or_stdin(content)
    show(lessons.AcceptLesson(id=id, kind=kind, content=content), json, render)


@commands.command
def dismiss(id: str, /, *, json: Json = False) -> None:
    """Drop a proposal or an observation for good, even if it comes up again."""
    observed = id.startswith(observations.ID_PREFIX)
    method = observations.DismissObservation if observed else lessons.DismissLesson
    show(method(id=id), json, lambda _: output.say("Dismissed ", (id, "cyan")))


def suggest_lessons() -> None:
    if call(lessons.ListLessons(limit=1)).lessons:
        output.note("Past sessions suggest things to keep. `recall lessons` lists them.")


def register(app: App) -> None:
    app.command(commands)


def _render(lesson: lessons.Lesson) -> None:
    about = (lesson.project_name, output.counted(lesson.support, "session"))
    output.say(
        (lesson.id, "cyan"),
        f"  {lesson.kind}, as a {lesson.becomes}",
        (f"  {', '.join(filter(None, about))}", "dim"),
    )
    output.say((f"  {lesson.text}", "bold"))
    for each in lesson.evidence[:_EVIDENCE_SHOWN]:
        output.say((f"    {output.when(each.at)}  {each.handle}  {each.text}", "dim"))
        if each.context:
            output.say((f"      note: {each.context}", "dim"))
    output.say("")
