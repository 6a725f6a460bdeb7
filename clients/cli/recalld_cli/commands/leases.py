"""Leases from the shell."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import connection, groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json
from recalld_protocol import leases
from recalld_protocol.errors import RecallError

commands = App(name="lease", help="Take turns at anything that has a name.", group=groups.PROJECTS)

Ttl = Annotated[
    float, Parameter(help="Seconds that the lease lasts unless renewed.", show_default=True)
]
Wait = Annotated[float, Parameter(help="Seconds to wait in line for it.", show_default=True)]
Shared = Annotated[bool, Parameter(help="Let other shared holders in.")]

_RENEW_SECONDS_MAX = 1
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_GRACE_SECONDS = 10
_EXIT_NOT_RUNNABLE = 126
_EXIT_NOT_FOUND = 127


@commands.command
def run(
    name: str,
    /,
    *command: Annotated[str, Parameter(required=True)],
    ttl: Ttl = 30,
    wait: Wait = 3600,
    shared: Shared = False,
) -> int:
    """Hold a lease while a command runs: `recall lease run NAME -- COMMAND`.

    Exits as the command does. If the lease is lost, the command is stopped.
    """
    token = connection.call(
        _acquire(name, ttl, wait, shared, holder=os.path.basename(command[0]), bound=True)
    ).token
    environment = {**os.environ, "RECALLD_LEASE_NAME": name, "RECALLD_LEASE_TOKEN": str(token)}
    # A signal that comes while the command starts is passed on once it has.
    early: list[int] = []
    for number in _PASSED_ON:
        signal.signal(number, lambda received, _: early.append(received))
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        output.warn(f"Cannot run {command[0]}: {error.strerror}.")
        return _EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_NOT_RUNNABLE
    for number in _PASSED_ON:
        signal.signal(number, lambda received, _: child.send_signal(received))
    for received in early:
        child.send_signal(received)
    try:
        while not _ended(child, min(ttl / 3, _RENEW_SECONDS_MAX)):
            connection.call(leases.Renew(name=name, token=token))
    except RecallError as error:
        child.terminate()
        if not _ended(child, _GRACE_SECONDS):
            child.kill()
        message = f"The lease {name} was lost, so the command was stopped."
        raise RecallError(
            "stale_token", message, "Check what it left half done, and run it again."
        ) from error
    with suppress(RecallError):
        connection.call(leases.Release(name=name, token=token))
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


@commands.command
def acquire(
    name: str,
    /,
    *,
    ttl: Ttl = 300,
    wait: Wait = 0,
    shared: Shared = False,
    holder: str | None = None,
    json: Json = False,
) -> None:
    """Take a lease that outlives this command, and print its token.

    Args:
        holder: Whom `recall lease list` names.
    """
    show(
        _acquire(name, ttl, wait, shared, holder, bound=False),
        json,
        lambda grant: print(grant.token),
    )


@commands.command
def renew(name: str, token: int, /, *, ttl: float | None = None, json: Json = False) -> None:
    """Start a lease's lifetime again.

    Args:
        ttl: Seconds that it lasts from now. By default as long as before.
    """
    params = leases.Renew(
        name=name, token=token, ttl_ms=None if ttl is None else options.milliseconds(ttl)
    )
    show(params, json, lambda _: output.say(f"Renewed {name}."))


@commands.command
def release(name: str, token: int, /, *, json: Json = False) -> None:
    """End a lease."""
    show(leases.Release(name=name, token=token), json, lambda _: output.say(f"Released {name}."))


@commands.command(name="list")
def list_leases(prefix: str = "", /, *, json: Json = False) -> None:
    """Show the leases in force, and who waits for them."""

    def row(lease: leases.Lease) -> tuple[object, ...]:
        left = None if lease.remaining_ms is None else f"{lease.remaining_ms / 1000:.0f} s"
        return (
            lease.name,
            lease.token,
            lease.mode,
            lease.holder,
            left,
            ", ".join(lease.waiting) or None,
        )

    def render(found: leases.Leases) -> None:
        if found.leases:
            output.table(
                map(row, found.leases), ("NAME", "TOKEN", "MODE", "HOLDER", "LEFT", "WAITING")
            )
        else:
            output.say("No lease is held.")

    show(leases.List(prefix=prefix), json, render)


def register(app: App) -> None:
    app.command(commands)


def _acquire(
    name: str, ttl: float, wait: float, shared: bool, holder: str | None, *, bound: bool
) -> leases.Acquire:
    return leases.Acquire(
        name=name,
        ttl_ms=options.milliseconds(ttl),
        wait_ms=options.milliseconds(wait),
        mode="shared" if shared else "exclusive",
        bound=bound,
        holder=f"{holder} (pid {os.getpid()})" if bound else holder,
    )


def _ended(child: "subprocess.Popen[bytes]", seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None
