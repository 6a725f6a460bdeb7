"""The protocol as Go, laid out as gofmt would."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby

from protocol.generate import model
from protocol.generate.model import NO_DEFAULT, NULL, Choice, Either, ListOf, MapOf, Named, Scalar

_SCALARS = {
    "string": "string",
    "integer": "int64",
    "number": "float64",
    "boolean": "bool",
    "time": "time.Time",
}
_INITIALISMS = {"id", "pid", "ttl", "url", "cwd", "json", "api"}
# These name requests on one connection, so the client sends them itself.
_NOT_CALLABLE = ("cancel", "subscribe")

# A line of a block: a comment, or cells that are aligned with those of the other lines.
Row = str | tuple[str, ...]


def render(protocol: model.Protocol) -> str:
    sent = _sent_records(protocol)
    kinds = [(f"Kind{_name(kind)}", "Kind", f'= "{kind}"') for kind in protocol.error_kinds]
    parts = [
        ["// The kinds of the daemon's refusals.", "const (", *_aligned(kinds), ")"],
        *(
            [f"type {_name(name)}Notification = {_type(type)}"]
            for name, type in protocol.notifications.items()
        ),
        *(_method(method) for method in protocol.methods),
        *(_record(record, sent=name in sent) for name, record in protocol.records.items()),
        *(_union(union) for union in protocol.unions),
    ]
    body = "\n\n".join("\n".join(part) for part in parts)
    imports = [f'\t"{name}"' for name in ("context", "encoding/json", "time")]
    return "\n".join(
        [model.HEADER, "", "package recalld", "", "import (", *imports, ")", "", body, ""]
    )


def _method(method: model.Method) -> list[str]:
    name, result = _name(method.name), _type(method.result)
    params = model.Record(f"{name}Params", "", method.params.fields)
    lines = _record(params, sent=True)
    if method.name in _NOT_CALLABLE:
        return lines
    arguments = f"ctx context.Context, params {params.name}, options ...CallOption"
    return [
        *lines,
        "",
        *_comment([f"{name} calls {method.name}.", *method.params.doc.splitlines()]),
        f"func (c *Client) {name}({arguments}) ({result}, error) {{",
        *(["\tparams.RequestID = requestID(params.RequestID, params)"] if method.write else []),
        f'\treturn call[{result}](ctx, c, "{method.name}", params, options)',
        "}",
    ]


def _record(record: model.Record, *, sent: bool) -> list[str]:
    rows: list[Row] = []
    constants: list[str] = []
    for field in record.fields:
        choices = _choices(field.type)
        if field.required and len(choices) == 1 and isinstance(field.type, Choice):
            constants.append(f'"{field.name}": {choices[0]}')
            continue
        rows += _comment([f"One of {', '.join(choices)}."] if choices else [])
        rows += _comment(field.notes())
        omit = ",omitzero" if sent and not field.required else ""
        rows.append((_name(field.name), _field_type(field), f'`json:"{field.name}{omit}"`'))
    lines = [*_comment(record.doc.splitlines()), *_struct(record.name, rows)]
    if constants:
        lines += [
            "",
            f"func (v {record.name}) MarshalJSON() ([]byte, error) {{",
            f"\ttype plain {record.name}",
            f"\treturn marshalTagged(`{', '.join(constants)}`, plain(v))",
            "}",
        ]
    return lines


def _union(union: model.Union) -> list[str]:
    rows: list[Row] = [(_name(tag), f"*{record}") for tag, record in union.variants.items()]
    rows += [
        "// Unknown holds a variant that is newer than this client.",
        ("Unknown", "json.RawMessage"),
    ]
    names = [_name(tag) for tag in union.variants]
    return [
        f"// {union.name} has exactly one of its fields set.",
        *_struct(union.name, rows),
        "",
        f"func (v {union.name}) MarshalJSON() ([]byte, error) {{",
        f"\treturn marshalVariant({', '.join(f'v.{name}' for name in names)}, v.Unknown)",
        "}",
        "",
        f"func (v *{union.name}) UnmarshalJSON(data []byte) error {{",
        f"\t*v = {union.name}{{}}",
        "\tvariants := map[string]any{}",
        *(f'\tvariants["{tag}"] = &v.{_name(tag)}' for tag in union.variants),
        f'\treturn unmarshalVariant(data, "{union.tag}", variants, &v.Unknown)',
        "}",
    ]


def _field_type(field: model.Field) -> str:
    """A field is left out when it is zero, so it is a pointer if zero is not its default."""
    plain = _type(field.type)
    if field.required or (_can_be_nil(plain) and field.default is not NO_DEFAULT):
        return plain
    if isinstance(field.type, Either) and NULL in field.type.options:
        return f"Nullable[{plain.removeprefix('*')}]"
    zero_means_default = not field.default or (plain == "string" and _choices(field.type))
    return plain if zero_means_default or _can_be_nil(plain) else f"*{plain}"


def _type(type: model.Type) -> str:
    match type:
        case Scalar(name):
            return _SCALARS.get(name, "any")
        case Named(name):
            return name
        case Choice(values):
            return _common("string" if isinstance(value, str) else "int64" for value in values)
        case Either(options):
            plain = _common(_type(option) for option in options if option != NULL)
            return f"*{plain}" if NULL in options and not _can_be_nil(plain) else plain
        case ListOf(item):
            return f"[]{_type(item)}"
        case MapOf(item):
            return f"map[string]{_type(item)}"


def _common(types: Iterable[str]) -> str:
    distinct = set(types)
    return distinct.pop() if len(distinct) == 1 else "any"


def _can_be_nil(type: str) -> bool:
    return type == "any" or type.startswith(("*", "[]", "map["))


def _choices(type: model.Type) -> list[str]:
    if isinstance(type, Choice):
        return [json.dumps(value) for value in type.values]
    return [choice for part in _parts(type) for choice in _choices(part)]


def _parts(type: model.Type) -> tuple[model.Type, ...]:
    if isinstance(type, ListOf | MapOf):
        return (type.item,)
    return type.options if isinstance(type, Either) else ()


def _sent_records(protocol: model.Protocol) -> set[str]:
    """The names of the types that can occur in a request."""
    members: dict[str, list[model.Type]] = {
        name: [field.type for field in record.fields] for name, record in protocol.records.items()
    }
    members |= {u.name: [Named(name) for name in u.variants.values()] for u in protocol.unions}
    found: set[str] = set()
    unvisited = [field.type for method in protocol.methods for field in method.params.fields]
    while unvisited:
        type = unvisited.pop()
        unvisited += _parts(type)
        if isinstance(type, Named) and type.name not in found:
            found.add(type.name)
            unvisited += members[type.name]
    return found


def _name(name: str) -> str:
    return "".join(w.upper() if w in _INITIALISMS else model.pascal(w) for w in model.words(name))


def _comment(lines: list[str]) -> list[str]:
    # gofmt would reflow indented lines as code, and merge blank ones.
    return [f"// {line.strip()}" for line in lines if line.strip()]


def _struct(name: str, rows: list[Row]) -> list[str]:
    return [f"type {name} struct {{", *_aligned(rows), "}"] if rows else [f"type {name} struct{{}}"]


def _aligned(rows: Sequence[Row]) -> list[str]:
    """A comment ends a run of aligned lines."""
    lines: list[str] = []
    for _, group in groupby(rows, key=type):
        run = [(row,) if isinstance(row, str) else row for row in group]
        widths = [max(map(len, column)) for column in zip(*run, strict=True)]
        lines += ["\t" + " ".join(map(str.ljust, row, widths)).rstrip() for row in run]
    return lines
