"""The schema of all that is stored: one row for each field, under its stored name.

A row's path is like `event<session.appended>.entries[].content.blocks[]<text>.text`, where
`[]` is a list's item, `{}` a map's value and `<…>` a tagged object. No Python name is in it.
"""

import json
import operator
from functools import reduce

import msgspec
from msgspec import inspect

from recalld.app import CATALOG
from recalld.core.log.blobs import _Stub
from recalld.core.log.lines import Line
from recalld.features.agents.spool import _Note
from recalld.features.archive.backups import Label
from recalld.features.archive.exports import Ending, Opening
from recalld.features.memory.undo import Outcome
from recalld_harnesses.shared.wiring.receipts import Receipt
from recalld_protocol import schema
from recalld_protocol.common import Write, result_type

_SCALARS = {
    inspect.AnyType: "any",
    inspect.RawType: "any",
    inspect.NoneType: "null",
    inspect.BoolType: "bool",
    inspect.IntType: "int",
    inspect.FloatType: "float",
    inspect.StrType: "str",
    inspect.BytesType: "bytes",
    inspect.DateTimeType: "time",
    inspect.DateType: "date",
}
# For each constraint, whether a new value allows all that an old one did.
_ALLOWS = {
    **dict.fromkeys(("ge", "gt", "min_length"), operator.le),
    **dict.fromkeys(("le", "lt", "max_length"), operator.ge),
    **dict.fromkeys(("pattern", "multiple_of", "tz", "length", "tag_field"), operator.eq),
}


def current():
    return described(
        {
            "event": reduce(operator.or_, CATALOG.kinds),
            "line": Line,
            "blob-stub": _Stub,
            "export": Opening | Ending,
            "backup-label": Label,
            "spool-note": _Note,
            "setup-receipts": dict[str, Receipt],
            # A receipt holds a write's result, or for a memory only which revision that was.
            "outcome-revision": Outcome,
            **{
                f"outcome({name})": result_type(params)
                for name, params in schema.METHODS.items()
                if issubclass(params, Write)
            },
        }
    )


def described(roots):
    rows = {}
    for name, kind in roots.items():
        rows |= _rows(name, inspect.type_info(kind), {}, ())
    return rows


def breaks(old, new):
    """Where data that was stored under `old` would be refused, lost or read differently."""
    found = []
    untyped = [path for path, row in new.items() if {"is": "any"} in row["types"]]
    for path, was in old.items():
        if (row := new.get(path)) is None:
            if not any(path.startswith(each + sign) for each in untyped for sign in ".[{<"):
                found.append(f"{path} is gone")
            continue
        if not all(any(_accepts(a, b) for a in row["types"]) for b in was["types"]):
            found.append(f"{path} has a narrower type")
        if "default" in was and ("default", was["default"]) not in row.items():
            found.append(f"{path} has another default")
    for path in new.keys() - old.keys():
        holder = old.get(path.rpartition(".")[0], {"types": []})
        if new[path].get("required") and any(each["is"] == "object" for each in holder["types"]):
            found.append(f"{path} is new and has no default")
    return sorted(found)


def _accepts(new, old):
    if new["is"] == "any":
        return True
    if old["is"] == "word":
        widened = {"is": "str" if isinstance(old["value"], str) else "int"}
        return new in (old, widened)
    same = new["is"] == old["is"] or (old["is"], new["is"]) == ("int", "float")
    bounds = _ALLOWS.keys() & new.keys()
    return same and all(name in old and _ALLOWS[name](new[name], old[name]) for name in bounds)


def _rows(path, kind, presence, within):
    """`within` are the enclosing objects' types, at which a recursive type is cut off."""
    types, below = [], {}
    for each in _alternatives(kind):
        bounds = {name: v for name in _ALLOWS if (v := getattr(each, name, None)) is not None}
        match each:
            case inspect.LiteralType():
                types += [{"is": "word", "value": value} for value in each.values]
            case inspect.CollectionType():
                types.append({"is": "list", **bounds})
                below |= _rows(f"{path}[]", each.item_type, {}, within)
            case inspect.TupleType():
                types.append({"is": "list", "length": len(each.item_types)})
                for index, item in enumerate(each.item_types):
                    below |= _rows(f"{path}[{index}]", item, {}, within)
            case inspect.NamedTupleType():
                types.append({"is": "list", "length": len(each.fields)})
                for index, field in enumerate(each.fields):
                    below |= _rows(f"{path}[{index}]", field.type, {}, within)
            case inspect.DictType():
                types.append({"is": "map", **bounds})
                below |= _rows(f"{path}{{key}}", each.key_type, {}, within)
                below |= _rows(f"{path}{{}}", each.value_type, {}, within)
            case inspect.StructType(array_like=False, tag=None):
                types.append({"is": "object"})
                below |= _fields(path, each, within)
            case inspect.StructType(array_like=False):
                tagged = f"{path}<{each.tag}>"
                below[tagged] = {"types": [{"is": "object", **bounds}]}
                below |= _fields(tagged, each, within)
            case _:
                types.append({"is": _SCALARS[type(each)], **bounds})
    return {path: {"types": sorted(types, key=json.dumps), **presence}} | below


def _alternatives(kind):
    if isinstance(kind, inspect.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [each for part in kind.types for each in _alternatives(part)]
    return [kind]


def _fields(path, kind, within):
    rows = {}
    for field in () if kind.cls in within else kind.fields:
        presence = {"required": True} if field.required else {"default": _plain(_default(field))}
        rows |= _rows(f"{path}.{field.encode_name}", field.type, presence, (*within, kind.cls))
    return rows


def _default(field):
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _plain(value):
    """An object is given by what differs from its own defaults, which have rows of their own."""
    if value is msgspec.NODEFAULT:
        return "unset"
    if isinstance(value, msgspec.Struct):
        return {
            field.encode_name: _plain(getattr(value, field.name))
            for field in sorted(msgspec.structs.fields(value), key=lambda each: each.encode_name)
            if getattr(value, field.name) != _default(field)
        }
    return msgspec.json.decode(msgspec.json.encode(value, order="deterministic"))
