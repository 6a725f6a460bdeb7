"""What was done in a period."""

from cyclopts import App

from recalld_cli import groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit, Moment, Offset, Project
from recalld_protocol import worklog


def recap(
    *,
    after: Moment = None,
    before: Moment = None,
    project: Project | None = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Say what was done and what is open, by project. Without a time, for the last week."""
    given = options.period(after, before) | options.place(project) | options.given(limit=limit)
    show(worklog.Recap(offset=offset, **given), json, _render)


def _render(found: worklog.WorkDone) -> None:
    span = (
        f"from {output.when(found.after)} to {output.when(found.before) if found.before else 'now'}"
    )
    if not found.projects:
        step = "`recall import` adds past sessions."
        step = f"The last before it was on {output.when(found.latest)}." if found.latest else step
        output.warn(f"No work is recorded {span}. {step}")
        return
    output.say((f"Work {span}", "dim"))
    for project in found.projects:
        name = project.name or "No project"
        output.say((f"\n# {name}: {output.counted(len(project.done), 'session')}\n", "bold"))
        output.episodes(project.done)
        if project.open:
            output.say((f"\n# {name}: open\n", "bold"))
            output.episodes(project.open)
    output.more(found.next_offset)


def register(app: App) -> None:
    app.command(recap, group=groups.MOST_USED)
