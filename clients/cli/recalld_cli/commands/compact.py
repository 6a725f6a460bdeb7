"""Summaries of sessions."""

from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import groups, options, output
from recalld_cli.connection import call, session_or_latest, show
from recalld_cli.options import Json
from recalld_protocol import compaction, jobs

Session = Annotated[
    str | None,
    Parameter(help="By default that of the harness whose shell this is, else the latest."),
]
Through = Annotated[str | None, Parameter(help="The last entry to cover; by default the leaf.")]

commands = App(
    name="compact", help="Summarise a session. Nothing is removed.", group=groups.SESSIONS
)


@commands.default
def compact(
    session: Session = None, /, *, through: Through = None, wait: float = 120, json: Json = False
) -> None:
    """Summarise a session, store the summary and print it. Nothing is removed.

    Args:
        wait: How many seconds to wait for a model, if model jobs are on.
    """

    def render(made: compaction.Compaction) -> None:
        output.say(*_heading(made.summary))
        output.indented(made.summary.text or "")
        if made.open_jobs:
            output.warn(f"{output.counted(made.open_jobs, 'job')} open: see `recall jobs`.")

    params = compaction.Compact(
        session=session_or_latest(session), through=through, wait_ms=options.wait_ms(wait)
    )
    if wait and (workers := call(jobs.ListJobs(limit=1))).enabled and not workers.endpoint:
        output.warn(f"[jobs] has no url, so this waits up to {wait:g} s for an agent's model.")
    show(params, json, render)


@commands.command
def preview(session: Session = None, /, *, through: Through = None, json: Json = False) -> None:
    """Show the model calls that a summary would take, and the extractive one. Store nothing."""

    def render(found: compaction.CompactionPreview) -> None:
        base = f", on top of {found.base}" if found.base else ""
        calls = output.counted(len(found.steps), "model call")
        off = "" if found.jobs_enabled else ", if model jobs were on"
        output.say(f"{output.entries(found.entries)} would take {calls}{base}{off}.")
        output.table(
            [
                (s.id, s.level, s.first, s.last, s.entries, s.tokens, len(s.children))
                for s in found.steps
            ],
            ("summary", "level", "first", "last", "entries", "tokens", "children"),
        )
        output.say("\nWithout a model:")
        output.indented(found.extractive)

    params = compaction.PreviewCompaction(session=session_or_latest(session), through=through)
    show(params, json, render)


@commands.command
def graph(session: Session = None, /, *, text: bool = False, json: Json = False) -> None:
    """Show a session's summaries, each above those that it was made from.

    Args:
        text: Print each one's text as well.
    """

    def render(found: compaction.SummaryGraph) -> None:
        nodes = {node.id: node for node in found.summaries}
        children = {id for node in found.summaries for id in node.children}
        waiting = [(node, 0) for node in found.summaries if node.id not in children]
        if not waiting:
            output.warn("It has no summaries. `recall compact` makes one.")
        while waiting:
            node, depth = waiting.pop()
            output.say("  " * depth, *_heading(node))
            if text:
                output.indented(node.text or "(withheld for privacy)")
            waiting += ((nodes[id], depth + 1) for id in reversed(node.children) if id in nodes)

    show(compaction.GetSummaryGraph(session=session_or_latest(session)), json, render)


def register(app: App) -> None:
    app.command(commands)


def _heading(node: compaction.SummaryNode) -> list[output.Part]:
    notes = (
        f"level {node.level}",
        f"{output.entries(node.entries)} from {node.first} to {node.last}",
        f"by {node.model}" if node.model else "extractive",
        node.fallback and f"since {node.fallback}",
        node.classification != "normal" and node.classification,
        node.unverified and f"{output.counted(node.unverified, 'quotation')} not in the source",
    )
    return [(node.id, "cyan"), "  " + ", ".join(str(note) for note in notes if note)]
