"""What epimetheus has noted in a pi session. The last note holds for the whole file."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from recalld.sessions.transcripts import lines
from recalld_protocol import limits

_META = "hindsight-meta"
_NAMES_META = re.compile(rb'"customType"\s*:\s*"hindsight-meta"')
_GENERATIONS_MAX = 16
_OPENING_LINES_MAX = 20


class Opening(Struct, rename="camel"):
    type: Literal["session"]
    id: str
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


class _Note(Struct, rename="camel"):
    type: str
    custom_type: str = ""
    data: Any = None


_openings = msgspec.json.Decoder(Opening)
_notes = msgspec.json.Decoder(_Note)


def opening(file: BinaryIO) -> Opening | None:
    """The header, if this is a pi session. The file is left at its start."""
    found = None
    for line in islice(lines.read(file), _OPENING_LINES_MAX):
        with suppress(ValueError, RecursionError):
            found = lines.decode(_openings, line.data or b"")
            break
    file.seek(0)
    return found


def noted(rest: Iterable[lines.Line]) -> dict[str, Any]:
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


def unretained_ancestors(path: str) -> list[str]:
    """The files that a fork has copied from and that are marked as not retained, oldest first."""
    seen, found = [path], []
    with suppress(OSError, ValueError):
        while len(seen) <= _GENERATIONS_MAX and os.path.isfile(path):
            with open(path, "rb") as file:
                header = opening(file)
                if header and len(seen) > 1 and noted(lines.read(file)).get("marked") is False:
                    found.append(path)
            if not header or not (parent := header.parent_session or header.branched_from):
                break
            # The folder may have been moved or copied since.
            beside = os.path.join(os.path.dirname(path), os.path.basename(parent))
            if (path := os.path.realpath(beside if os.path.exists(beside) else parent)) in seen:
                break
            seen.append(path)
    return found[::-1]
