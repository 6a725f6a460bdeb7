"""What agents were given unasked, and what that cost."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec
from cyclopts import App, Parameter, validators

from recalld_cli import connection, groups, options, output
from recalld_cli.options import Json, Limit
from recalld_protocol import agents, recall, tools
from recalld_protocol.common import Params
from recalld_protocol.errors import RecallError

R = TypeVar("R")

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
    "claim": "with a read or an edit: a claim on the file",
    "file": "after a read: what was said of the file",
    "failure": "after a failed command: what fixed it before",
    "subagent": "on start: rules and pins",
}


def injected(
    session: str | None = None,
    /,
    *,
    days: Annotated[int | None, Parameter(validator=validators.Number(gt=0))] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """Show what a session was given unasked, why, and what that and its tools cost.

    Args:
        session: By default that of the harness whose shell this is, else the latest.
        days: Instead, total the cost of so many days, by day and by session.
    """
    if days and session:
        raise options.usage("--days covers every session.", "Give either, not both.")
    if days:
        _show(agents.GetCost(days=days, **options.given(limit=limit)), None, json, _render_cost)
    else:
        _show_session(connection.session_or_latest(session), limit, json)


def register(app: App) -> None:
    app.command(injected, group=groups.AGENTS)


def _show_session(session: str, limit: int | None, json: bool) -> None:
    def render(found: recall.Injections) -> None:
        for each in found.injections:
            occasion = _OCCASIONS.get(each.occasion, f"on {each.occasion}")
            if each.subagent:
                occasion = f"to the subagent {each.subagent}, {occasion}"
            output.say((f"{output.when(each.at)}  {occasion}, {each.tokens:,} tokens", "bold"))
            output.hits(each.hits)
            output.say("")
        count = output.counted(found.count, "injection")
        output.say(f"Session {session}: {count}, {output.counted(found.tokens, 'token')}.")

    _show(
        recall.ListInjections(session=session, **options.given(limit=limit)), session, json, render
    )


def _show(params: Params[R], session: str | None, json: bool, render: Callable[[R], None]) -> None:
    """With the cost of the tools, which are never injected and yet go with every request."""
    result = connection.call(params)
    try:
        listed = connection.call(tools.List(session=session, count=True))
    except RecallError as error:
        if error.kind != "project_unresolved":
            raise
        listed = connection.call(tools.List(count=True))
    if json:
        output.print_json({**msgspec.to_builtins(result), "tool_tokens": listed.tokens})
        return
    render(result)
    if listed.offered:
        output.say(
            f"On top of that, the definitions of {output.counted(len(listed.offered), 'tool')}"
            f" add about {listed.tokens:,} tokens to every request."
        )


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
