"""What epimetheus has noted in a pi session. The last note holds for the whole file."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from recalld_harnesses import pi
from recalld_harnesses.shared import lines
from recalld_harnesses.shared.harness import Harness
from recalld_harnesses.shared.jsonl import lines_from
from recalld_protocol import limits

_META = "hindsight-meta"
_NAMES_META = re.compile(rb'"customType"\s*:\s*"hindsight-meta"')


class _Note(Struct, rename="camel"):
    type: str
    custom_type: str = ""
    data: Any = None


_notes = msgspec.json.Decoder(_Note)


def noted(harness: Harness, path: str, offset: int) -> dict[str, Any]:
    if harness is not pi.HARNESS:
        return {}
    with open(path, "rb") as file:
        return _last_note(lines_from(file, offset))


def _last_note(rest: Iterable[lines.RawLine]) -> dict[str, Any]:
    """Fields of `Described`, from the last note in the rest of the file."""
    data: dict[str, Any] = {}
    for line in rest:
        if not line.data or not _NAMES_META.search(line.data):
            continue
        try:
            note = lines.decode(_notes, line.data)
        except (ValueError, RecursionError):
            # A damaged note may have said no. An unfinished one is read again later.
            data = {"retained": False} if line.finished else data
            continue
        if (note.type, note.custom_type) == ("custom", _META) and isinstance(note.data, dict):
            data = note.data
    about: dict[str, Any] = {}
    if (retained := data.get("retained")) is not None:
        about["marked"] = retained is True
    if isinstance(context := data.get("extraContext"), str):
        about["extra_context"] = context[: limits.NOTE_CHARS_MAX]
    if isinstance(tags := data.get("tags"), list):
        texts = (tag[: limits.TAG_CHARS_MAX] for tag in tags if isinstance(tag, str) and tag)
        about["tags"] = list(dict.fromkeys(texts))[: limits.TAGS_MAX]
    return about
