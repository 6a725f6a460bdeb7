"""Reading a tool's arguments as hosts and models really send them. Pure."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect

from recalld.features.tools import quoting
from recalld.features.tools.use import wrong
from recalld_protocol.tools import Tool


def read(name: str, tool: type[Tool], sent: dict[str, Any]) -> Tool:
    """Some hosts send every value as a string, above all for an argument that they do not know."""
    types = {field.encode_name: field.type for field in msgspec.structs.fields(tool)}
    values = {key: _unquoted(value, types.get(key, Any)) for key, value in sent.items()}
    try:
        return msgspec.convert(values, tool, strict=False)
    except msgspec.ValidationError as error:
        hint = f"{name} takes {', '.join(tool.__struct_fields__)}."
        raise wrong(f"{quoting.shortened(str(error))}.", hint) from None


def _unquoted(value: Any, annotation: Any) -> Any:
    if not isinstance(value, str):
        return value
    wanted = _kinds(inspect.type_info(annotation))
    if not wanted & {inspect.ListType, inspect.DictType, inspect.StructType}:
        return value
    if value.lstrip().startswith(("[", "{")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    elif inspect.ListType in wanted:
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


def _kinds(info: inspect.Type) -> set[type]:
    if isinstance(info, inspect.Metadata):
        return _kinds(info.type)
    if isinstance(info, inspect.UnionType):
        return {kind for each in info.types for kind in _kinds(each)}
    return {type(info)}
