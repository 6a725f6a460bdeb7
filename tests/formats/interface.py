"""The names that programs and stored files rely on. `make released` adds today's to the list."""

from functools import partial
from pathlib import Path

from recalld.app import CATALOG, SECTIONS
from recalld_cli.app import app
from recalld_protocol import schema

RELEASED = Path(__file__).with_name("released.txt")


def current():
    """Each subject with its names. A required parameter ends in `!`."""
    described = schema.schema()
    names = {"errors": set(described["error_kinds"])}
    for name, method in described["methods"].items():
        names[f"method {name}"] = _parameters(method["params"])
    for name, kind in described["$defs"].items():
        names[f"type {name}"] = set(kind.get("properties", ()))
    for tool in described["tools"]:
        names[f"tool {tool['name']}"] = _parameters(tool["input_schema"])
    for section in SECTIONS:
        names[f"settings {section.table}"] = set(section.__struct_fields__)
    for event in CATALOG.kinds:
        names[f"event {event.__struct_config__.tag}"] = set(event.__struct_fields__)
    return names | dict(_commands(app, "recall"))


def released():
    rows = (row.split(":") for row in RELEASED.read_text().splitlines())
    return {subject: set(names.split()) for subject, names in rows}


def breaks(old, new):
    """What is gone, and what has become required."""
    found = [subject for subject in old if subject not in new]
    for subject in old.keys() & new.keys():
        kept = new[subject] | {f"{name}!" for name in new[subject]}
        required = {name for name in new[subject] if name.endswith("!")}
        found += [f"{subject} {name}" for name in old[subject] - kept | required - old[subject]]
    return sorted(found)


def _parameters(kind):
    return {name + "!" * (name in kind.get("required", ())) for name in kind["properties"]}


def _commands(command, path):
    assemble = partial(
        command.assemble_argument_collection, default_parameter=app.default_parameter
    )
    arguments = assemble() if command.default_command else ()
    yield path, {name for each in arguments for name in each.names if name.startswith("-")}
    for name in command:
        if not name.startswith("-"):
            yield from _commands(command[name], f"{path} {name}")


if __name__ == "__main__":
    if broken := RELEASED.exists() and breaks(released(), current()):
        raise SystemExit(f"These would break a release: {', '.join(broken)}")
    rows = (" ".join((f"{subject}:", *sorted(names))) for subject, names in current().items())
    RELEASED.write_text("".join(f"{row}\n" for row in sorted(rows)))
