"""Running the daemon as a user service."""

from cyclopts import App

from recalld_cli import groups, managers, output
from recalld_cli.options import Json
from recalld_protocol.paths import Paths

commands = App(
    name="service", help="Run the daemon as a service of systemd or launchd.", group=groups.DAEMON
)


@commands.command
def install(*, json: Json = False) -> None:
    """Install and enable the service, which then starts the daemon."""
    manager = managers.current()
    written = manager.install(Paths())
    if json:
        output.print_json({"units": written})
    else:
        output.say(f"Installed {' and '.join(written)}.")
        output.say(manager.advice)


@commands.command
def uninstall(*, json: Json = False) -> None:
    """Stop the service and remove its files. The store stays."""
    removed = managers.current().remove()
    if json:
        output.print_json({"removed": removed})
    else:
        output.say(
            f"Removed {' and '.join(removed)}." if removed else "The service was not installed."
        )


@commands.command
def status(*, json: Json = False) -> int:
    """Show whether the service is installed and active."""
    manager = managers.current()
    installed, states = manager.installed_for(Paths()), manager.states()
    if json:
        output.print_json({"installed": installed, **states})
    elif installed:
        output.table(states.items())
    else:
        output.say(
            "The service is not installed for this store. `recall service install` does that."
        )
    return 0 if installed and states[manager.trigger] == "active" else 1


def register(app: App) -> None:
    app.command(commands)
