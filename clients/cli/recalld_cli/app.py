"""The tree of commands, and how their failures end."""

import io
import os
import pkgutil
import sys
from importlib import import_module
from itertools import takewhile
from typing import Literal

import cyclopts

from recalld_cli import commands, groups, options, output
from recalld_protocol import __version__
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
# What people try first, since the model's tools are called so.
_SYNONYMS = {
    "remember": ("memory add", ""),
    "forget": (
        "memory delete",
        " It takes an id and can be undone. `recall purge` erases for good.",
    ),
}

app = cyclopts.App(
    name="recall",
    help="One memory for all your coding agents. Begin with `recall setup`.",
    version=__version__,
    default_parameter=cyclopts.Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}").register(app)
for flag in ("--help", "--version"):
    app[flag].group = groups.HELP


@app.command(group=groups.HELP)
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script, as in `source <(recall completion bash)`."""
    print(app.generate_completion(prog_name="recall", shell=shell))


def run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Stored text may have characters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments and arguments[0] in _SYNONYMS:
        meant, more = _SYNONYMS[arguments[0]]
        output.note(f"`recall {arguments[0]}` is `recall {meant}`.{more}")
        arguments = [*meant.split(), *arguments[1:]]
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except cyclopts.CycloptsError as error:
        return _failed(options.usage(str(error), "Add --help to see what it takes."), arguments)
    except RecallError as error:
        return _failed(error, arguments)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0


def _failed(error: RecallError, arguments: list[str]) -> int:
    if "--json" in takewhile(lambda argument: argument != "--", arguments):
        output.print_json({"error": error.to_wire()})
    output.fail(error)
    return _EXITS.get(error.kind, EXIT_FAILED)
