"""The shared bank."""

from typing import Annotated

from cyclopts import App, Parameter
from msgspec.structs import replace

from recalld_cli import asking, connection, groups, options, output
from recalld_cli.options import Json, Where
from recalld_protocol import bank

commands = App(name="bank", help="Share memory through a Hindsight server.", group=groups.DATA)


@commands.command
def status(*, json: Json = False) -> None:
    """Show what the bank has, and what is waiting to go there."""
    connection.show(bank.Status(), json, _render)


commands.default(status)


@commands.command
def sync(*, wait: float = 60, json: Json = False) -> int:
    """Try again now, what failed too, and wait for the bank. Exits 1 if anything is left.

    Args:
        wait: At most this many seconds; 60 by default.
    """
    params = bank.Sync(wait_ms=options.wait_ms(wait, bank.WAIT_MS_MAX))
    return int(connection.show(params, json, _render).backlog > 0)


@commands.command
def send(
    *,
    where: Where | None = None,
    again: bool = False,
    dry_run: bool = False,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    json: Json = False,
) -> int:
    """Send the facts and sessions from before the bank was configured. It asks first.

    Args:
        again: Also send what was delivered, as after a change of settings or a loss of the bank.
        dry_run: Only show how much would go.
        yes: Do not ask.
    """
    params = bank.Send(again=again, **options.place(where, changing=True))
    if dry_run or not yes:
        found = connection.show(
            replace(params, preview=True),
            json,
            lambda found: output.say(f"This would queue {_amount(found)}."),
        )
        if dry_run or not (found.memories or found.sessions):
            return 0
        if json or not asking.offer("Send them? Whoever uses the bank can read them."):
            output.warn("Nothing was queued. --yes sends without asking.")
            return 1
    connection.show(
        params, json, lambda done: output.say(f"Queued {_amount(done)}. `recall bank sync` waits.")
    )
    return 0


def register(app: App) -> None:
    app.command(commands)


def _amount(queued: bank.Queued) -> str:
    facts = output.counted(queued.memories, "fact")
    return f"{facts} and {output.counted(queued.sessions, 'session')}"


def _render(outbox: bank.Outbox) -> None:
    output.table(
        [
            ("bank", outbox.address),
            ("delivered", f"{output.counted(outbox.documents, 'document')}"),
            ("position", f"commit {outbox.position:,}"),
            ("backlog", output.bank_backlog(outbox)),
        ]
    )
    for each in outbox.failures:
        then = f"next at {output.when(each.retry_at)}" if each.retry_at else "given up"
        output.warn(
            f"{each.item}: {each.cause}; {output.counted(each.attempts, 'attempt')}, {then}."
        )
    if outbox.problem:
        then = f" The next attempt is at {output.when(outbox.retry_at)}." if outbox.retry_at else ""
        output.warn(f"Nothing can be sent: {outbox.problem}.{then}")
