"""Model jobs."""

from cyclopts import App

from recalld_cli import groups, ids, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit
from recalld_protocol import jobs

commands = App(name="jobs", help="Show model jobs and what they cost.", group=groups.DAEMON)


@commands.default
def listing(
    *, session: str | None = None, days: int | None = None, limit: Limit = None, json: Json = False
) -> None:
    """Show the latest model jobs and what they cost.

    Args:
        session: Only this session's jobs.
        days: How many days of spend to show.
    """
    show(
        jobs.ListJobs(**options.given(session=ids.session_if_any(session), days=days, limit=limit)),
        json,
        _render,
    )


@commands.command
def cancel(job: str | None = None, /, *, json: Json = False) -> None:
    """End one open job, or all of them."""
    show(jobs.CancelJobs(job=job), json, lambda done: _tell("Cancelled", done))


@commands.command
def retry(job: str | None = None, /, *, json: Json = False) -> None:
    """Queue a distillation that failed again, or all of them."""
    show(jobs.RetryJobs(job=job), json, lambda done: _tell("Queued", done))


def register(app: App) -> None:
    app.command(commands)


def _tell(verb: str, done: jobs.JobCount) -> None:
    output.say(f"{verb} {output.counted(done.jobs, 'job')}.")


def _render(found: jobs.Jobs) -> None:
    workers = f"the endpoint ({found.endpoint}) and agents" if found.endpoint else "agents"
    output.say(
        f"Model jobs are on, and run by {workers}."
        if found.enabled
        else "Model jobs are off. `enabled = true` under [jobs] in the settings switches them on."
    )
    spent = f"{found.spent_today:,} of {found.daily_tokens:,} tokens spent today (UTC)"
    output.say(f"{spent}; {output.counted(found.open, 'job')} open.")
    if found.jobs:
        output.say("")
        output.table(
            [
                (j.id, output.when(j.at), j.kind, j.state, j.attempts, j.tokens, j.model, j.cause)
                for j in found.jobs
            ],
            ("job", "queued", "kind", "state", "tries", "tokens", "model", "cause"),
        )
    if found.spend:
        output.say("")
        output.table(
            [
                (s.day, s.provider, s.model, s.calls, s.input_tokens, s.output_tokens)
                for s in found.spend
            ],
            ("day", "provider", "model", "calls", "input", "output"),
        )
