"""One memory on several machines."""

import os
import sys
from getpass import getpass

from cyclopts import App

from recalld_cli import connection, groups, output
from recalld_cli.checks import space as checks
from recalld_cli.options import Json
from recalld_protocol import sync

commands = App(name="sync", help="Keep one memory on all your machines.", group=groups.DATA)


@commands.command
def create(place: str, /) -> None:
    """Make a space, and send this store to it. The last line printed is its key.

    Args:
        place: A folder, ssh://HOST/PATH or s3://BUCKET/PREFIX.
    """
    key = connection.call(sync.Create(place=_address(place))).key
    space = connection.call(sync.Now())
    _warn(space)
    output.say(f"On each other machine, run `recall sync join {space.place}` and give it this key.")
    output.say("Whoever has the key can read and change all that is in the space.")
    print(key)


@commands.command
def join(place: str, /, *, json: Json = False) -> int:
    """Join a space, reading its key from stdin, and exchange with it.

    Args:
        place: The address that this machine reaches it by.
    """
    key = getpass("Key: ") if sys.stdin.isatty() else sys.stdin.read()
    # All that `create` printed may be piped in, or saved by an editor that adds a BOM.
    words = key.replace("\ufeff", "").split()
    connection.call(sync.Join(place=_address(place), key=words[-1] if words else ""))
    return now(json=json)


@commands.command
def now(*, json: Json = False) -> int:
    """Exchange with the space, and wait until that is applied. Exits 1 if it failed."""
    return int(any(map(checks.is_failure, connection.show(sync.Now(), json, _render).problems)))


@commands.command
def status(*, json: Json = False) -> None:
    """Show the machines, their lag, conflicts, and the erasures that each has yet to confirm."""
    connection.show(sync.Status(), json, _render)


commands.default(status)


@commands.command
def forget(machine: str, /, *, json: Json = False) -> None:
    """Stop waiting for a lost machine. It still has the key.

    Args:
        machine: Its name or id in `recall sync status`.
    """
    connection.show(sync.Forget(machine=machine), json, _render)


@commands.command
def leave(*, json: Json = False) -> None:
    """Stop exchanging, and remove the key. This store and the place keep what they have."""
    connection.show(sync.Leave(), json, _render)


def register(app: App) -> None:
    app.command(commands)


def _address(place: str) -> str:
    return place if "://" in place else os.path.abspath(os.path.expanduser(place))


def _render(space: sync.SpaceStatus) -> None:
    if not space.place:
        output.say("This store is in no space. `recall sync create PLACE` makes one.")
        return
    last = f"last exchange {output.when(space.exchanged_at)}" if space.exchanged_at else None
    output.say(f"{space.place}, {last or 'no exchange since the daemon started'}")
    output.table(
        [
            (
                each.id,
                f"{each.name} (this one)" if each.own else each.name,
                output.when(each.written_at),
                each.behind,
                each.waiting,
                len(each.unconfirmed),
            )
            for each in space.machines
        ],
        ("id", "machine", "last wrote", "behind", "waiting", "erasures to confirm"),
    )
    _warn(space)


def _warn(space: sync.SpaceStatus) -> None:
    for finding in checks.troubles(space):
        output.warn(f"{finding.message} {finding.remedy}")
