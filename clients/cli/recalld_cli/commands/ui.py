"""The command that serves the viewer."""

import threading
from contextlib import suppress
from typing import Annotated

from cyclopts import App, Parameter, validators

from recalld_cli import connection, groups, output
from recalld_protocol import admin
from recalld_protocol.errors import RecallError

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]


def ui(*, no_open: bool = False, port: Port = 0) -> None:
    """See and correct what is remembered, in a browser. It prints the page's address.

    Args:
        no_open: Do not start a browser.
        port: The port on 127.0.0.1. By default the same as last time, if it is free.
    """
    import webbrowser

    from recalld_cli.viewer.server import Viewer

    try:
        viewer = Viewer(port) if port else Viewer.on_usual_port()
    except OSError as error:
        message = f"Cannot listen on port {port}: {error.strerror}."
        raise RecallError("unavailable", message, "Choose another --port.") from error
    with viewer, suppress(KeyboardInterrupt):
        # This starts the daemon if none runs.
        seq = connection.call(admin.Status()).seq
        print(viewer.access.url, flush=True)
        output.warn("Whoever has this address can read and change your memory. Ctrl-C ends it.")
        if not no_open:
            # Some browsers return only when they are closed.
            ticket = viewer.access.ticket_url()
            threading.Thread(target=webbrowser.open, args=(ticket,), daemon=True).start()
        viewer.run(seq)


def register(app: App) -> None:
    app.command(ui, group=groups.MOST_USED)
