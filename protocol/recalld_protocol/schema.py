"""The list of methods, and their JSON Schema: `python -m recalld_protocol.schema`."""

import importlib
import inspect
import json
import pkgutil
from typing import Any, get_args

import msgspec

import recalld_protocol
from recalld_protocol import admin, errors, overrides, sessions, tools
from recalld_protocol.common import Params, Write, result_type

METHODS: dict[str, type[Params[Any]]] = {
    member.method: member
    for module in pkgutil.iter_modules(recalld_protocol.__path__)
    # The private ones are for one operating system each.
    if module.name != "schema" and not module.name.startswith("_")
    for member in vars(importlib.import_module(f"recalld_protocol.{module.name}")).values()
    if inspect.isclass(member) and issubclass(member, Params) and hasattr(member, "method")
}
NOTIFICATIONS = {"commit": admin.CommitNotice, "progress": sessions.ImportProgress}


def schema() -> dict[str, Any]:
    """Each method's parameters are inline, and the types they share stand under `$defs`."""
    shared: dict[str, Any] = {}

    def describe(kind: Any, *, inline: bool = False) -> Any:
        (reference,), definitions = msgspec.json.schema_components([kind])
        own = definitions.pop(kind.__name__) if inline else reference
        for name, definition in definitions.items():
            if shared.setdefault(name, definition) != definition:
                raise ValueError(f"Two protocol types are named {name}")
        return own

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "recalld protocol",
        "methods": {
            name: {
                "write": issubclass(params, Write),
                "params": {**describe(params, inline=True), "title": name},
                "result": describe(result_type(params)),
            }
            for name, params in sorted(METHODS.items())
        },
        "notifications": {name: describe(kind) for name, kind in NOTIFICATIONS.items()},
        "tools": [msgspec.to_builtins(tools.define(tool)) for tool in tools.TOOLS.values()],
        "offered_tools": [msgspec.to_builtins(tools.offer(tool)) for tool in tools.TOOLS.values()],
        "error_kinds": list(get_args(errors.Kind)),
        "override_prefixes": list(overrides.PREFIXES),
        "$defs": dict(sorted(shared.items())),
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
