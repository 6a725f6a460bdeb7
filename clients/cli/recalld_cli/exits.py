"""How a command ends: its exit status, and what a failure prints."""

import io
import os
import sys
from collections.abc import Callable
from itertools import takewhile

from recalld_cli import output
from recalld_protocol.errors import RecallError

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
_EXITS = {
    "invalid_params": EXIT_USAGE,
    "not_found": 3,
    "conflict": 4,
    "lease_held": 4,
    "stale_token": 4,
    "unavailable": 5,
}


def status_of(command: Callable[[], int | None], arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Stored text may have characters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = command()
        sys.stdout.flush()
    except RecallError as error:
        if "--json" in takewhile(lambda argument: argument != "--", arguments):
            output.print_json({"error": error.to_wire()})
        output.fail(error)
        return _EXITS.get(error.kind, EXIT_FAILED)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0
