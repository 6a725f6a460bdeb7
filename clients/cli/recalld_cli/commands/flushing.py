"""Handing sessions to recall."""

from cyclopts import App

from recalld_cli import groups, ids, output
from recalld_cli.commands.sessions import commands
from recalld_cli.connection import show
from recalld_cli.options import Json
from recalld_protocol import retention, sessions


def flush(session: str | None = None, /, *, again: bool = False, json: Json = False) -> int:
    """Hand one session's pending entries to recall now, or every session's.

    Args:
        again: Also apply the present filters to what was flushed under others.
    """

    def render(flushed: sessions.Flushed) -> None:
        count = output.counted(flushed.sessions, "session")
        output.say(f"Flushed {output.entries(flushed.entries)} of {count}.")
        for reason in flushed.blocked:
            output.warn(reason)

    session = ids.session_if_any(session, changing=True)
    return 1 if show(sessions.Flush(session=session, again=again), json, render).blocked else 0


def preview(session: str, /, *, json: Json = False) -> None:
    """Show what a flush would hand to recall, and what the filters would leave out."""

    def render(found: retention.Outlook) -> None:
        output.table(
            [
                (p.role, p.kind, p.tool, p.entries, p.chars, "kept" if p.kept else "left out")
                for p in found.portions
            ],
            ("ROLE", "KIND", "TOOL", "ENTRIES", "CHARACTERS", ""),
        )
        output.say(f"Pending: {output.entries(found.pending)}.")
        if found.outdated:
            output.warn("Its last flush had other filters. `recall flush --again` applies these.")
        if found.blocked:
            output.warn(found.blocked)

    show(retention.Preview(session=ids.session(session)), json, render)


def register(app: App) -> None:
    app.command(flush, group=groups.SESSIONS)
    commands.command(preview)
