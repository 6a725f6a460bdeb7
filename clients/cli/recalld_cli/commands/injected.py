"""What agents were given unasked, and what that cost."""

from typing import Annotated

from cyclopts import App, Parameter, validators

from recalld_cli import connection, groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit
from recalld_protocol import agents, recall

_GUIDED = "guidance, rules and pins"
_OCCASIONS = {
    "start": f"on start: {_GUIDED}",
    "resume": f"on resuming: {_GUIDED}",
    "compacted": f"after a compaction: {_GUIDED}",
    "brief": "after a compaction: its own brief",
    "handoff": "on start: unfinished work",
    "peers": "on start: the other agents",
    "rules": "with a prompt: changed rules and pins",
    "prompt": "with a prompt: automatic recall",
    "claim": "before an edit: a claim on the file",
}


def injected(
    session: str | None = None,
    /,
    *,
    days: Annotated[int | None, Parameter(validator=validators.Number(gt=0))] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """Show what a session was given unasked, why, and what it cost.

    Args:
        session: By default that of the harness whose shell this is, else the latest.
        days: Instead, total the cost of so many days, by day and by session.
    """
    if days and session:
        raise options.usage("--days covers every session.", "Give either, not both.")
    if days:
        show(agents.GetCost(days=days, **options.given(limit=limit)), json, _render_cost)
    else:
        _show_session(connection.session_or_latest(session), limit, json)


def register(app: App) -> None:
    app.command(injected, group=groups.AGENTS)


def _show_session(session: str, limit: int | None, json: bool) -> None:
    def render(found: recall.Injections) -> None:
        for each in found.injections:
            occasion = _OCCASIONS.get(each.occasion, f"on {each.occasion}")
            output.say((f"{output.when(each.at)}  {occasion}, {each.tokens:,} tokens", "bold"))
            output.hits(each.hits)
            output.say("")
        count = output.counted(found.count, "injection")
        output.say(f"Session {session}: {count}, {output.counted(found.tokens, 'token')}.")

    show(recall.ListInjections(session=session, **options.given(limit=limit)), json, render)


def _render_cost(cost: agents.Cost) -> None:
    if cost.days:
        output.table(
            [(each.day, each.sessions, each.injections, f"{each.tokens:,}") for each in cost.days],
            ("DAY (UTC)", "SESSIONS", "INJECTIONS", "TOKENS"),
        )
        output.say("")
        output.table(
            [(s.session, s.harness, s.injections, f"{s.tokens:,}") for s in cost.sessions],
            ("COSTLIEST SESSIONS", "HARNESS", "INJECTIONS", "TOKENS"),
        )
        output.say("")
    output.say(f"In all: {output.counted(sum(each.tokens for each in cost.days), 'token')}.")
