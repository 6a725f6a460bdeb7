"""Redacting a request or an event, whose strings are of three kinds. Pure.

An *id* names something that exists, such as a session, a folder or a tool, and is never changed.
A *label* is a name that someone made up, such as a tag or a lease's name. A secret in it becomes
a mask with a digest, so that two labels stay two. All else is *text*.
"""

import hashlib
import re
from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import msgspec

from recalld.core.privacy import markers
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.erasure import open_fields
from recalld_protocol import entries, leases, limits, wire
from recalld_protocol.common import ID_FIELDS, Fence

T = TypeVar("T")

_IDS = ID_FIELDS | {
    *("request_id", "provider", "confirmation", "job", "leaf", "supersedes", "by"),
    *("project", "folder", "folder_name", "local_name", "birthmark", "origin", "auto_tags"),
    *("cwd", "root", "main", "path", "paths", "transcript", "subagent_transcript", "tool"),
    *("media_type", "model", "constant_tags", "overrides", "subagent"),
}
_LABELS = frozenset({"tags", "key", "task", "file", "author"})
_TOOL_BLOCKS = (entries.ToolCall, entries.ToolResult)
_LEASES = (Fence, leases.Acquire, leases.Renew, leases.Release)
_LABEL_MASK = re.compile(r"(\[redacted-[0-9a-f]{8}\])")
# A lease keeps its name across a change of the user's patterns, or it could be granted twice.
_BUILT_IN = Redactor()


def names() -> frozenset[str]:
    """The fields that hold ids or labels."""
    return _IDS | _LABELS


def redacted(value: T, redactor: Redactor) -> T:
    """A copy without secrets, however they are nested."""
    result: T = _redacted(value, redactor, (), 0)
    return result


def label(name: str, redactor: Redactor) -> str:
    parts = _LABEL_MASK.split(name)
    for index in range(0, len(parts), 2):
        for start, stop in reversed(redactor.spans(part := parts[index])):
            digest = hashlib.sha256(part[start:stop].encode()).hexdigest()[:8]
            parts[index] = f"{parts[index][:start]}[redacted-{digest}]{parts[index][stop:]}"
    return "".join(parts)


def changed_fields(before: msgspec.Struct, after: msgspec.Struct) -> list[str]:
    names = before.__struct_fields__
    return [name for name in names if getattr(before, name) != getattr(after, name)]


def _redacted(value: Any, redactor: Redactor, ids: Collection[str], depth: int) -> Any:
    """`ids` are the further fields that the enclosing event declares to be ids."""
    if depth > limits.NESTING_DEPTH_MAX:
        raise wire.too_deep()
    if isinstance(value, str):
        return _keeping_level(value, redactor.redact(value))
    if isinstance(value, msgspec.Struct):
        return _struct(value, redactor, getattr(value, "identities", ids), depth + 1)

    def named(name: object, item: Any) -> Any:
        if isinstance(name, str) and isinstance(item, str):
            return _keeping_level(item, redactor.redact_field(name, item))
        return _redacted(item, redactor, ids, depth + 1)

    if isinstance(value, list | tuple):
        # In a command's arguments, an option names the value that follows it.
        return type(value)(
            named(before if isinstance(before, str) and before.startswith("--") else None, item)
            for before, item in pairwise((None, *value))
        )
    if isinstance(value, dict):
        return {_key(name, redactor): named(name, item) for name, item in value.items()}
    return value


def _struct(value: msgspec.Struct, redactor: Redactor, ids: Collection[str], depth: int) -> Any:
    changes = {}
    for name, labeller in _fields(type(value)):
        if not (item := getattr(value, name)) or name in ids:
            continue
        if name in _IDS:
            continue
        clean = labeller(item, redactor) if labeller else _redacted(item, redactor, ids, depth)
        if clean != item:
            changes[name] = clean
    return msgspec.structs.replace(value, **changes) if changes else value


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, Callable[[Any, Redactor], Any] | None]]:
    """Those that may hold any string, each with how it is redacted if it holds labels."""
    names = [name for name, _ in open_fields(kind)]
    if issubclass(kind, _LEASES):
        lease = ("name", "holder")
        return [(name, _lease_name if name in lease else None) for name in names]
    exempt = ("name",) if issubclass(kind, _TOOL_BLOCKS) else getattr(kind, "unredacted", ())
    return [(name, _labels if name in _LABELS else None) for name in names if name not in exempt]


def _labels(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, str):
        return label(value, redactor)
    return type(value)(map(partial(label, redactor=redactor), value))


def _lease_name(name: str, _: Redactor) -> str:
    return label(name, _BUILT_IN)


def _key(name: str, redactor: Redactor) -> str:
    return name if redactor.redact(name) == name else label(name, redactor)


def _keeping_level(before: str, after: str) -> str:
    """A user's pattern may match a classification's marker."""
    return after if after == before else markers.keeping_level(before, after)
