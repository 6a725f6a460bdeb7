"""The command's connection to the daemon."""

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

import recalld_harnesses as harnesses
from recalld_cli import output
from recalld_cli.rebuild_progress import Meter
from recalld_client.blocking import Client
from recalld_protocol import (
    __version__,
    admin,
    agents,
    ids,
    overrides,
    privacy,
    retention,
    sessions,
)
from recalld_protocol.common import Fence, Params, Write
from recalld_protocol.errors import RecallError

R = TypeVar("R")


@cache
def client() -> Client:
    connected = Client(on_rebuild=Meter().show)
    warn_if_outdated(connected.call(admin.Hello()).version)
    return connected


def call(params: Params[R], progress: Callable[[sessions.ImportProgress], None] | None = None) -> R:
    return client().call(_from_here(params), progress)


def _from_here(params: Params[R]) -> Params[R]:
    """Inside `recall lease run`, a write is refused once that lease is lost.

    What a harness's shell prints goes to its model, whose provider is not known here.
    """
    params = replace(params, provider="unknown" if is_for_a_model() else privacy.USER)
    name, token = os.environ.get("RECALLD_LEASE_NAME"), os.environ.get("RECALLD_LEASE_TOKEN", "")
    if isinstance(params, Write) and name and token.isdecimal():
        params = replace(params, lease=Fence(name, int(token)))
    return params


def show(params: Params[R], json: bool, render: Callable[[R], object]) -> R:
    connected, params = client(), _from_here(params)
    if not json:
        output.load_meanwhile()
    result = connected.call(params)
    (output.print_json if json else render)(result)
    for notice in getattr(result, "notices", None) or ():
        output.warn(notice)
    return result


@cache
def is_for_a_model() -> bool:
    is_captured = bool(harnesses.current_session()) and not sys.stdout.isatty()
    return is_captured or bool(harnesses.owners_of_shell())


def current_session() -> str | None:
    """That of the harness whose shell this is. If no variable names it, its hooks have."""
    if (named := harnesses.current_session()) or not (owners := harnesses.owners_of_shell()):
        return named
    for owner in owners:
        # Of the sessions that share a process, "stop recording" could reach the wrong one.
        if (process := owner.process(os.getpid(), None)) and owner.serves_many(process):
            return None
    return next((each.session for each in call(agents.List()).agents if each.own), None)


def session_or_latest(session: str | None) -> str:
    """The one named, else that of the harness whose shell this is, else the last active."""
    if session:
        return call(ids.Resolve(id=session, kind="session")).id
    if session := current_session():
        return session
    if latest := call(sessions.List(limit=1, subagents=False)).sessions:
        return latest[0].id
    raise RecallError("not_found", "There is no session yet.", "Run `recall setup`.")


def retained_session() -> str | None:
    """The recorded session whose shell this is. Its retention holds here as for its tools."""
    session = current_session()
    try:
        retained = call(retention.Get(session=session)).retained if session else _launch_retains()
    except RecallError as error:
        if error.kind != "not_found":
            raise
        session, retained = None, not overrides.forbids_retention(overrides.of_this_process())
    if not retained:
        message = "Nothing is saved from a session whose retention is off or paused."
        raise RecallError("privacy", message, "The user can save it from another terminal.")
    return session


def _launch_retains() -> bool:
    """In a shell whose session is not known, only the agent's launch tells."""
    launches = (each.launch_variables("start", os.getcwd()) for each in harnesses.owners_of_shell())
    return not any(map(overrides.forbids_retention, launches))


def is_outdated(version: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)[:3]]

    return numbers(version) < numbers(__version__)


def warn_if_outdated(version: str) -> None:
    if is_outdated(version):
        output.warn(
            f"The daemon ({version}) is older than this command ({__version__})."
            " Run `recall restart`."
        )
