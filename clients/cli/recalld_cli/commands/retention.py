"""Switching what is stored."""

import os
import shlex
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators
from msgspec.structs import replace

from recalld_cli import asking, connection, groups, options, output
from recalld_cli.commands.purge import amount, erase
from recalld_cli.connection import show
from recalld_cli.options import Json, Where
from recalld_protocol import purge, retention

Offer = Annotated[bool | None, Parameter(negative_bool="no-", negative=None)]

_DECIDERS = {
    "pause": "by `recall pause`",
    "session": "for this session",
    "launch": "by RECALLD_RETAIN for this launch",
    "project": "for this project",
    "settings": "by default",
}


def retain(
    state: Literal["on", "off", "default"] | None = None,
    /,
    *,
    where: Where | None = None,
    backfill: Offer = None,
    purge_: Annotated[Offer, Parameter(name="--purge")] = None,
    json: Json = False,
) -> None:
    """Show or switch whether a session or a project is stored. Inside a harness, its session.

    Args:
        state: `default` takes back an earlier choice. Without one, nothing is changed.
        backfill: When switching on, store what was said while it was off.
        purge_: When switching off, erase what is stored, memories included.
    """
    place = options.place(where, changing=bool(state)) or options.given(
        session=connection.current_session()
    )
    if len(place) > 1 or (state and not place):
        raise options.usage("Which retention is meant?", "Give either --session ID or --here.")
    session = place.get("session")
    cwd = None if session else place.get("cwd", os.getcwd())
    now = connection.call(retention.Get(session=session, cwd=cwd))
    if state:
        if state == "on" and backfill is None and now.unstored and not json:
            backfill = asking.offer(
                f"Also store the {output.entries(now.unstored)} said while it was off?"
            )
        retained = None if state == "default" else state == "on"
        now = connection.call(
            retention.Set(retained=retained, session=session, cwd=cwd, backfill=bool(backfill))
        )
    if state == "off" and now.stored:
        stored = purge.Purge(session=session, project=cwd)
        if purge_ is None and not json and sys.stdin.isatty():
            found = connection.call(replace(stored, preview=True))
            purge_ = asking.offer(f"Also erase {amount(found)}? That cannot be undone.")
        if purge_:
            erase(stored, quiet=json)
            now = connection.call(retention.Get(session=session, cwd=cwd))
    if json:
        output.print_json(now)
    else:
        folder = ["--here"] if cwd == os.getcwd() else ["--cwd", cwd or ""]
        _render(now, shlex.join(["--session", session] if session else folder))


def pause(
    *,
    minutes: Annotated[
        float | None, Parameter(validator=validators.Number(gt=0, lte=10**6))
    ] = None,
    json: Json = False,
) -> None:
    """Store nothing that is said, in any session, until `recall resume`. Recall goes on.

    Args:
        minutes: Resume unasked after so long.
    """
    until = datetime.now(UTC) + timedelta(minutes=minutes) if minutes else None
    ending = f"at {output.when(until)}" if until else "with `recall resume`"
    show(retention.Pause(until=until), json, lambda _: output.say(f"Paused. It ends {ending}."))


def resume(*, json: Json = False) -> None:
    """End a pause. What was said during it stays out."""
    show(retention.Resume(), json, lambda _: output.say("Recording has resumed."))


def register(app: App) -> None:
    for command in (retain, pause, resume):
        app.command(command, group=groups.RETENTION)


def _render(now: retention.Retention, place: str) -> None:
    """`place` is the options that name it, so that a suggested command acts on the same one."""
    output.say(f"Retention is {'on' if now.retained else 'off'}, {_DECIDERS[now.decided_by]}.")
    backfill = f"`recall retain on {place} --backfill`"
    if now.retained and not now.automatic:
        output.say(f"Nothing is stored automatically: use {backfill}, or import.")
    if now.stored and not now.retained and now.decided_by != "pause":
        output.say(
            f"Still stored: {output.entries(now.stored)}."
            f" `recall retain off {place} --purge` erases that, and the memories saved there."
        )
    if now.unstored:
        output.say(f"Not stored: {output.entries(now.unstored)}. {backfill} adds that.")
