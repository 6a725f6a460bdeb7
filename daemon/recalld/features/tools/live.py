"""The caller's own session, and its claims beside those of the other agents."""

import shlex

from msgspec import UNSET

from recalld.core.text import fence
from recalld.features.tools import quoting
from recalld.features.tools.use import Use, runs, wrong
from recalld_protocol import agents, retention, sessions, tools

_DECIDERS = {
    "pause": "`recall pause`",
    "session": "this session's own setting",
    "launch": "the environment of this launch",
    "project": "the project's setting",
    "settings": "the user's settings",
}
_CLAIMS_SHOWN_MAX = 30


@runs
async def this_session(use: Use, arguments: tools.Session) -> str:
    id = use.required_session()
    if arguments.backfill and not arguments.retain:
        raise wrong("backfill needs retain true.", "Give both, or neither.")
    changes = _labels(arguments.name, arguments.tags, arguments.extra_context)
    if changes or arguments.retain:
        use.confirm(_question(arguments, changes), always=bool(arguments.retain))
    if arguments.retain is not None:
        await use.write(
            retention.Set(session=id, retained=arguments.retain, backfill=bool(arguments.backfill))
        )
    if changes:
        context = UNSET if arguments.extra_context is None else arguments.extra_context
        await use.write(
            sessions.Update(
                session=id, name=arguments.name, tags=arguments.tags, extra_context=context
            )
        )
    now = (await use.read(sessions.Read(session=id, limit=1))).session
    labels = _labels(now.name, now.tags or None, now.extra_context)
    shown = quoting.item(now.updated_at, (now.harness, f"session {id}"), labels)
    unset = "Its extra context is not set." if now.extra_context is None else ""
    state = _retention(id, await use.read(retention.Get(session=id)))
    return "\n".join(filter(None, (fence.block([shown]), unset, state)))


def _labels(name: str | None, tags: list[str] | None, extra_context: str | None) -> str:
    given = {
        "name": name,
        "tags": None if tags is None else ", ".join(tags),
        "extra context": extra_context,
    }
    return "\n".join(
        f"{label}: {value or '(none)'}" for label, value in given.items() if value is not None
    )


def _question(arguments: tools.Session, changes: str) -> str:
    extent = ", and also what was said while it was off" if arguments.backfill else ""
    storing = f"Store this session from now on{extent}?" if arguments.retain else ""
    labelling = changes and f"Describe this session so?\n{fence.item('session', changes)}"
    return "\n".join(filter(None, (storing, labelling)))


def _retention(session: str, state: retention.Retention) -> str:
    said = [f"Retention is {'on' if state.retained else 'off'}, by {_DECIDERS[state.decided_by]}."]
    if state.retained and not state.automatic:
        said.append("It is not automatic: only a backfill stores entries.")
    if not state.retained and state.stored:
        purge = f"recall purge --session {shlex.quote(session)}"
        said.append(
            f"Entries still stored: {state.stored}. Tell the user that `{purge}` erases them."
        )
    if state.retained and state.unstored:
        said.append(
            f"Entries not stored: {state.unstored}. If the user wants them stored,"
            " call again with retain and backfill."
        )
    return " ".join(said)


@runs
async def claim(use: Use, arguments: tools.Claim) -> str:
    if arguments.action == "list":
        listed = await use.read(agents.List(session=use.session, cwd=use.cwd))
        items = [_agent(each, own=each.session == use.session) for each in listed.agents]
        offset = arguments.offset or 0
        return quoting.listing(items[offset:], offset, more=False, empty="No agent is active.")
    session, file, task = use.required_session(), arguments.file or None, arguments.task or None
    if arguments.action == "release":
        await use.write(agents.ReleaseClaim(session=session, file=file, task=task))
        return "Released." if file or task else "Released all of this session's claims."
    await use.write(agents.AcquireClaim(session=session, file=file, task=task))
    return "Claimed, until you release it or the session ends."


def _agent(agent: agents.Agent, *, own: bool) -> str:
    about = (
        agent.harness,
        f"session {agent.session}",
        agent.cwd,
        agent.branch and f"branch {agent.branch}",
        "this session" if own else None,
    )
    claims = [f"claims the {each.kind} {each.subject}" for each in agent.claims]
    unshown = len(claims) - _CLAIMS_SHOWN_MAX
    rows = (
        agent.title and f"title: {agent.title}",
        agent.doing and f"last asked: {agent.doing}",
        *claims[:_CLAIMS_SHOWN_MAX],
        f"and has {unshown} more claims" if unshown > 0 else None,
    )
    return quoting.item(
        agent.updated_at, about, "\n".join(quoting.shortened(row, 300) for row in rows if row)
    )
