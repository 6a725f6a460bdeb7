"""The protocol as TypeScript."""

import json

from protocol.generate import model
from protocol.generate.model import Choice, Either, ListOf, MapOf, Named, Scalar

_SCALARS = {"integer": "number", "time": "string", "any": "unknown"}


def render(protocol: model.Protocol) -> str:
    methods = [
        f'  "{method.name}": {{ params: {method.params.name}; result: {_type(method.result)} }};'
        for method in protocol.methods
    ]
    notices = [f'  "{name}": {_type(type)};' for name, type in protocol.notifications.items()]
    writes = [f'  "{method.name}",' for method in protocol.methods if method.write]
    kinds = [f'  | "{kind}"' for kind in protocol.error_kinds]
    parts = [
        [model.HEADER],
        ["export interface Methods {", *methods, "}"],
        ["export interface Notifications {", *notices, "}"],
        ["export const WRITES: ReadonlySet<string> = new Set([", *writes, "]);"],
        ["export type ErrorKind =", *kinds[:-1], f"{kinds[-1]};"],
        [f"export const OVERRIDE_PREFIXES = {json.dumps(protocol.override_prefixes)};"],
        *(_record(method.params) for method in protocol.methods),
        *(_record(record) for record in protocol.records.values()),
        *([f"export type {u.name} = {' | '.join(u.variants.values())};"] for u in protocol.unions),
        [f"export const TOOLS = {json.dumps(protocol.tools, indent=2)} as const;"],
        [f"export const OFFERED_TOOLS = {json.dumps(protocol.offered_tools, indent=2)} as const;"],
    ]
    return "\n\n".join("\n".join(part) for part in parts) + "\n"


def _record(record: model.Record) -> list[str]:
    lines = _comment(record.doc.splitlines())
    if not record.fields:
        return [*lines, f"export type {record.name} = {{ [key: string]: never }};"]
    lines.append(f"export interface {record.name} {{")
    for field in record.fields:
        name = field.name if field.name.isidentifier() else json.dumps(field.name)
        lines += [f"  {line}" for line in _comment(field.notes())]
        lines.append(f"  {name}{'' if field.required else '?'}: {_type(field.type)};")
    return [*lines, "}"]


def _comment(lines: list[str]) -> list[str]:
    lines = [line.replace("*/", "*\\/") for line in lines]
    if len(lines) > 1:
        return ["/**", *(f" * {line}".rstrip() for line in lines), " */"]
    return [f"/** {line} */" for line in lines]


def _type(type: model.Type) -> str:
    match type:
        case Scalar(name):
            return _SCALARS.get(name, name)
        case Named(name):
            return name
        case Choice(values):
            return " | ".join(map(json.dumps, values))
        case Either(options):
            return " | ".join(map(_type, options))
        case ListOf(item):
            return f"({_type(item)})[]" if isinstance(item, Choice | Either) else f"{_type(item)}[]"
        case MapOf(item):
            return f"{{ [key: string]: {_type(item)} }}"
