"""The conformance kit, for those who write an adapter."""

from contextlib import closing
from typing import Annotated

from cyclopts import App, Parameter, validators

from recalld_cli import groups, options, output
from recalld_cli.options import Json

commands = App(name="adapter", help="Join another runtime to recalld.", group=groups.AGENTS)
_COLOURS = {"passed": "green", "failed": "bold red", "skipped": "dim"}


@commands.command
def check(
    *command: Annotated[str, Parameter(required=True)],
    only: list[str] | None = None,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=3600))] = 30,
    json: Json = False,
) -> int:
    """Drive an adapter against a scratch daemon and a loopback model, and check what it does.

    Args:
        command: What starts the adapter's driver. Put -- before it.
        only: Run only this check; may be repeated.
        timeout: The seconds that one answer may take.
    """
    from recalld_adapter.conformance import rig, runner

    if unknown := set(only or ()) - set(runner.NAMES):
        hint = f"There are {', '.join(runner.NAMES)}."
        raise options.usage(f"There is no check {min(unknown)}.", hint)
    results = []
    with closing(rig.Rig(command, timeout)) as bench:
        for result in runner.run(bench, only or ()):
            results.append(result)
            if not json:
                outcome = (f"{result.outcome:8}", _COLOURS[result.outcome])
                output.say(outcome, f"{result.name:13} {result.detail}")
    if json:
        output.print_json({"checks": results})
    return int(any(result.outcome == "failed" for result in results))


def register(app: App) -> None:
    app.command(commands)
