"""What programs and stored files rely on. `make released` records today's state as released."""

import json
from functools import partial
from pathlib import Path

from recalld.app import SECTIONS
from recalld_cli.app import whole
from recalld_protocol import schema
from tests.formats import signatures, stored

RELEASED = Path(__file__).with_name("released.txt")
STORED = Path(__file__).with_name("released_stored.txt")
SIGNATURES = Path(__file__).with_name("released_signatures.txt")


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
    return names | dict(_commands(whole(), "recall"))


def released():
    rows = (row.split(":") for row in RELEASED.read_text().splitlines())
    return {subject: set(names.split()) for subject, names in rows}


def released_stored():
    return {path: json.loads(row) for path, row in _read(STORED).items()}


def released_signatures():
    return _read(SIGNATURES)


def breaks(old, new):
    """What is gone, and what has become required."""
    found = [subject for subject in old if subject not in new]
    for subject in old.keys() & new.keys():
        kept = new[subject] | {f"{name}!" for name in new[subject]}
        required = {name for name in new[subject] if name.endswith("!")}
        found += [f"{subject} {name}" for name in old[subject] - kept | required - old[subject]]
    return sorted(found)


def _read(path):
    return dict(row.split(" ", 1) for row in path.read_text().splitlines())


def _write(path, rows):
    path.write_text("".join(f"{row}\n" for row in sorted(rows)))


def _parameters(kind):
    return {name + "!" * (name in kind.get("required", ())) for name in kind["properties"]}


def _commands(command, path):
    assemble = partial(
        command.assemble_argument_collection, default_parameter=whole().default_parameter
    )
    arguments = assemble() if command.default_command else ()
    yield path, {name for each in arguments for name in each.names if name.startswith("-")}
    for name in command:
        if not name.startswith("-"):
            yield from _commands(command[name], f"{path} {name}")


if __name__ == "__main__":
    if broken := [
        *breaks(released(), current()),
        *stored.breaks(released_stored(), stored.current()),
        *signatures.breaks(released_signatures(), signatures.current()),
    ]:
        raise SystemExit(f"These would break a release: {', '.join(broken)}")
    _write(RELEASED, (" ".join((f"{each}:", *sorted(names))) for each, names in current().items()))
    _write(STORED, (f"{path} {json.dumps(row)}" for path, row in stored.current().items()))
    # A name that has moved is still promised in its old place.
    promised = {*released_signatures(), *signatures.current(borrowed=False)}
    _write(
        SIGNATURES, (" ".join(row) for row in signatures.current().items() if row[0] in promised)
    )
