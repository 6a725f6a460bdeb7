"""The tree of commands, and how their failures end."""

import io
import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import takewhile
from types import ModuleType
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
# Where a command is, if not in the module of its name. One that is missing here only starts slower.
MODULES = {
    **dict.fromkeys(("status", "start", "stop", "restart", "config", "log"), "daemon"),
    **dict.fromkeys(("retain", "pause", "resume"), "retention"),
    **dict.fromkeys(("backup", "export", "storage"), "archive"),
    **dict.fromkeys(("who", "handoff"), "agents"),
    **dict.fromkeys(("project", "trust"), "projects"),
    "flush": "flushing",
    "import": "importing",
    "lease": "leases",
    "reflect": "observations",
    "rules": "memory",
    "session": "sessions",
}

_app = cyclopts.App(
    name="recall",
    help="One memory for all your coding agents. Begin with `recall setup`.",
    version=__version__,
    default_parameter=cyclopts.Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for flag in ("--help", "--version"):
    _app[flag].group = groups.HELP


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script, as in `source <(recall completion bash)`."""
    print(_app.generate_completion(prog_name="recall", shell=shell))


@cache
def whole() -> cyclopts.App:
    """The tree with every command."""
    import pkgutil

    for module in pkgutil.iter_modules(commands.__path__):
        _register(module.name)
    _app.command(completion, group=groups.HELP)
    return _app


def enough_for(arguments: list[str]) -> cyclopts.App:
    """One module is loaded if it has the very command. For a group, all are: any may add to it."""
    module = MODULES.get(arguments[0], arguments[0]) if arguments else ""
    if module.isalpha() and find_spec(f"{commands.__name__}.{module}"):
        defined = vars(_register(module)).values()
        named, path, _ = _app.parse_commands(arguments)
        if named and not any(each is path[-1] for each in defined):
            return _app
    return whole()


@cache
def _register(name: str) -> ModuleType:
    module = import_module(f"{commands.__name__}.{name}")
    module.register(_app)
    return module


def run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Stored text may have characters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments and arguments[0] in _SYNONYMS:
        meant, more = _SYNONYMS[arguments[0]]
        output.note(f"`recall {arguments[0]}` is `recall {meant}`.{more}")
        arguments = [*meant.split(), *arguments[1:]]
    try:
        status = enough_for(arguments)(arguments, exit_on_error=False, print_error=False)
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
