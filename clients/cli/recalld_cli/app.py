"""The tree of commands."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Literal

import cyclopts

from recalld_cli import commands, exits, groups, options, output
from recalld_protocol import __version__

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
    return exits.status_of(lambda: _dispatch(arguments), arguments)


def _dispatch(arguments: list[str]) -> int | None:
    if arguments and arguments[0] in _SYNONYMS:
        meant, more = _SYNONYMS[arguments[0]]
        output.note(f"`recall {arguments[0]}` is `recall {meant}`.{more}")
        arguments = [*meant.split(), *arguments[1:]]
    try:
        status: int | None = enough_for(arguments)(
            arguments, exit_on_error=False, print_error=False
        )
    except cyclopts.CycloptsError as error:
        raise options.usage(str(error), "Add --help to see what it takes.") from error
    return status
