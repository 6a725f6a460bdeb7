"""One memory on several machines, and for a team."""

import os
import shlex
import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from recalld_cli import connection, groups, options, output
from recalld_cli.checks import space as checks
from recalld_cli.options import Json
from recalld_protocol import sync, teams
from recalld_protocol.errors import RecallError
from recalld_protocol.memory import Added

commands = App(
    name="sync", help="Keep one memory on all your machines, or for a team.", group=groups.DATA
)

Project = Annotated[Path | None, Parameter(help="For the team of the project in this folder.")]


@commands.command
def create(place: str, /, *, project: Project = None) -> None:
    """Make a space, and send this store to it. The last line printed is its key.

    A team's space gets only what its members share.

    Args:
        place: A folder, ssh://HOST/PATH or s3://BUCKET/PREFIX.
    """
    address = _address(place)
    if project:
        key = connection.call(teams.Create(place=address, cwd=options.absolute(project))).key
        _hand_out(address, key)
        return
    key = connection.call(sync.Create(place=address)).key
    space = connection.call(sync.Now())
    _warn(space)
    output.say(f"On each other machine, run `recall sync join {space.place}` and give it this key.")
    output.say("Whoever has the key can read and change all that is in the space.")
    print(key)


@commands.command
def join(place: str, /, *, project: Project = None, json: Json = False) -> int:
    """Join a space, reading its key from stdin, and exchange with it.

    Args:
        place: The address that this machine reaches it by.
    """
    typed = getpass("Key: ") if sys.stdin.isatty() else options.text_or_stdin("-")
    # All that `create` printed may be piped in.
    address, key = _address(place), "".join(typed.replace("\ufeff", "").split()[-1:])
    if project:
        connection.call(teams.Join(place=address, key=key, cwd=options.absolute(project)))
    else:
        connection.call(sync.Join(place=address, key=key))
    return now(json=json)


@commands.command
def now(*, json: Json = False) -> int:
    """Exchange with every space, and wait until that is applied. Exits 1 if it failed."""
    own = connection.call(sync.Status())
    # A purge from another machine may have to reach a team.
    own = connection.call(sync.Now()) if own.place else own
    found = connection.call(teams.Now()).teams
    if not (own.place or found):
        hint = "Run `recall sync create PLACE` or `recall sync join PLACE`."
        raise RecallError("not_found", "This store is in no space.", hint)
    _show(own, found, json)
    return int(any(checks.is_failure(p) for space in (own, *found) for p in space.problems))


@commands.command
def status(*, json: Json = False) -> None:
    """Show the machines, their lag, conflicts, unconfirmed erasures, and teammates' new rules."""
    _show(connection.call(sync.Status()), connection.call(teams.Status()).teams, json)


commands.default(status)


@commands.command
def accept(offer: str, /, *, json: Json = False) -> None:
    """Put a teammate's rule or pin into force.

    Args:
        offer: Its id in `recall sync status`, which stands for that very text.
    """

    def render(added: Added) -> None:
        output.say(f"It is in force as {added.id}.")
        if added.displaced:
            output.warn(f"To make room, these rules became facts: {', '.join(added.displaced)}.")

    connection.show(teams.Accept(id=offer), json, render)


@commands.command
def decline(offer: str, /, *, json: Json = False) -> None:
    """Turn down a teammate's rule or pin, until its text changes.

    Args:
        offer: Its id in `recall sync status`.
    """
    connection.show(teams.Decline(id=offer), json, lambda _: output.say("Declined."))


@commands.command
def forget(machine: str, /, *, project: Project = None, json: Json = False) -> None:
    """Stop waiting for a lost machine. In a team, shut it or a member out by a new key.

    Args:
        machine: Its name or id in `recall sync status`. In a team, its id or a member's name.
    """
    if not project:
        connection.show(sync.Forget(machine=machine), json, _render)
        return
    # What they have written so far stays the team's.
    connection.call(teams.Now())
    new = connection.call(teams.Remove(member=machine, cwd=options.absolute(project)))
    if json:
        connection.call(teams.Now())
        output.print_json(new)
    else:
        output.say(f"{machine} cannot read what follows. Take away their access to the place too.")
        _hand_out("PLACE", new.key)


@commands.command
def leave(*, project: Project = None, json: Json = False) -> None:
    """Stop exchanging, and remove the key. This store and the place keep what they have."""
    if project:
        request = teams.Leave(cwd=options.absolute(project))
        connection.show(request, json, lambda _: output.say("This store has left the team."))
    else:
        connection.call(sync.Leave())
        status(json=json)


def register(app: App) -> None:
    app.command(commands)


def _address(place: str) -> str:
    return place if "://" in place else os.path.abspath(os.path.expanduser(place))


def _hand_out(place: str, key: str) -> None:
    for team in connection.call(teams.Now()).teams:
        _warn(team)
    command = f"recall sync join {shlex.quote(place)} --project DIR"
    output.say(f"Each member runs `{command}` and gives it this key.")
    output.say("Whoever has the key can read all that is shared, and share under any name.")
    print(key)


def _show(own: sync.SpaceStatus, found: list[teams.Team], json: bool) -> None:
    if json:
        output.print_json(msgspec.structs.asdict(own) | {"teams": found})
        return
    if own.place or not found:
        _render(own)
    for number, team in enumerate(found):
        if number or own.place:
            output.say("")
        episodes = ", episodes included" * team.shares_episodes
        shared = output.counted(team.shared, "item")
        output.say(f"The team of {team.project} ({team.root}). You share {shared}{episodes}.")
        _render(team)
        for offer in team.offers:
            _render_offer(offer)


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
                checks.name_of(each) + " (this one)" * each.own,
                output.when(each.written_at),
                each.behind,
                each.waiting,
                len(each.unconfirmed),
            )
            for each in space.machines
        ],
        ("id", "machine", "last wrote", "behind", "waiting", "erasures to confirm"),
    )
    for each in space.unlinked:
        command = shlex.join(("recall", "project", "merge", each.theirs, "--into", each.ours))
        output.say(f"If {each.theirs} is the project at {each.ours}, run `{command}`.")
    _warn(space)


def _render_offer(offer: teams.OfferedRule) -> None:
    memory = offer.memory
    output.say((offer.id, "cyan"), f"  {memory.author} offers a {memory.kind}:")
    output.indented(memory.content)
    if offer.replaces:
        output.say(("It would replace:", "dim"))
        output.indented(offer.replaces.content)


def _warn(space: sync.SpaceStatus) -> None:
    for finding in checks.troubles(space):
        output.warn(f"{finding.message} {finding.remedy}")
