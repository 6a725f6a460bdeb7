"""Carrying the fields that only a newer recalld knows through a rewrite. Pure.

A struct that was stored with such fields is decoded as a subclass that has them too. They then
follow it through `replace`, filtering and encoding, and no rule needs to know of them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

Fields = dict[str, Any]


def attached(value: S, stored: msgspec.Raw | bytes) -> S:
    """`value`, which was decoded from `stored`, with what decoding left out at any depth."""
    if msgspec.json.encode(value) == bytes(stored):
        return value
    return _attached(value, msgspec.json.decode(stored))


def changed(value: T, change: Callable[[Fields], Fields]) -> T:
    """`value` with `change` applied to the unknown fields of each struct in it."""
    result: Any = value
    if isinstance(value, list | tuple):
        result = type(value)(changed(item, change) for item in value)
    elif isinstance(value, dict):
        result = {name: changed(item, change) for name, item in value.items()}
    elif isinstance(value, Struct):
        known = {name: changed(item, change) for name, item in _known_fields(value).items()}
        fields = fields_of(value)
        result = _built(known_type(value), known, fields and change(fields))
    # A default is left out of the JSON only while it is the same object.
    return value if result == value else result


def fields_of(value: Struct) -> Fields:
    """Its own unknown fields, by their stored names."""
    names = zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True)
    known = known_type(value).__struct_fields__
    return {stored: getattr(value, name) for name, stored in names if name not in known}


def with_fields(value: S, fields: Fields) -> S:
    """`value` with these as its own unknown fields."""
    return _built(known_type(value), _known_fields(value), fields)


def known_type(value: S) -> type[S]:
    return getattr(value, "_extends", type(value))


def _attached(value: T, stored: Any) -> T:
    """A part with nothing to attach stays the same object."""
    result: Any = value
    if isinstance(value, list | tuple):
        result = type(value)(map(_attached, value, stored))
    elif isinstance(value, dict):
        result = dict(zip(value, map(_attached, value.values(), stored.values()), strict=True))
    elif isinstance(value, Struct):
        names = zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True)
        known = _known_fields(value)
        known |= {name: _attached(known[name], stored[key]) for name, key in names if key in stored}
        result = _built(type(value), known, stored)
    return value if result == value else result


def _known_fields(value: Struct) -> Fields:
    return {name: getattr(value, name) for name in known_type(value).__struct_fields__}


def _built(kind: type[S], known: Fields, fields: Fields) -> S:
    taken = (*kind.__struct_encode_fields__, kind.__struct_config__.tag_field)
    if not (names := tuple(name for name in fields if name not in taken)):
        return kind(**known)
    extra = {f"unknown_{index}": fields[name] for index, name in enumerate(names)}
    built: S = _extended(kind, names)(**known, **extra)
    return built


@cache
def _extended(kind: type[Struct], names: tuple[str, ...]) -> Any:
    fields = [
        (f"unknown_{index}", object, msgspec.field(name=name)) for index, name in enumerate(names)
    ]
    try:
        return msgspec.defstruct(
            kind.__name__,
            fields,
            bases=(kind,),
            module=kind.__module__,
            namespace={"_extends": kind},
            tag=kind.__struct_config__.tag,
            kw_only=True,
        )
    except ValueError as error:
        raise msgspec.ValidationError("No version has a field with such a name") from error
