"""Live agents, hand-offs and hooks."""

import os
from pathlib import Path

from cyclopts import App

import recalld_harnesses as harnesses
from recalld_cli import groups, ids, options, output
from recalld_cli import hook as hooks
from recalld_cli.connection import show
from recalld_cli.harness_names import HookedName
from recalld_cli.options import Json, Project
from recalld_protocol import agents


def who(*, project: Project | None = None, json: Json = False) -> None:
    """List the agents at work now, and what they have claimed."""

    def render(found: agents.Agents) -> None:
        for agent in found.agents:
            place = "  ".join(filter(None, (agent.cwd, agent.branch and f"({agent.branch})")))
            output.say((agent.harness, "bold"), "  ", (agent.session, "cyan"), f"  {place}")
            if agent.title:
                output.indented(agent.title)
            if agent.doing:
                output.indented(f"{output.when(agent.updated_at)}  {agent.doing}")
            for claim in agent.claims:
                output.indented(f"claims the {claim.kind} {claim.subject}")
        if not found.agents:
            output.say("No agent is at work.")

    show(agents.List(**options.place(project)), json, render)


def handoff(session: str | None = None, /, *, cwd: Path | None = None, json: Json = False) -> None:
    """Print the brief of the work left unfinished in this worktree, or of a session.

    Args:
        session: This session, whether or not it has ended.
        cwd: The worktree of this folder.
    """

    def render(found: agents.Brief) -> None:
        if found.session:
            output.say((f"Session {found.session}", "bold"))
            output.say(found.text)
        else:
            output.warn("No session ended mid-task here. `recall handoff SESSION` briefs on any.")

    folder = options.absolute(cwd) if cwd else os.getcwd()
    show(
        agents.Handoff(session=ids.session_if_any(session), cwd=None if session else folder),
        json,
        render,
    )


def hook(harness: HookedName, /) -> None:
    """Handle a harness's hook payload on stdin. `recall setup` wires this."""
    hooks.run(harnesses.named(harness))


def register(app: App) -> None:
    for command in (who, handoff, hook):
        app.command(command, group=groups.AGENTS)
