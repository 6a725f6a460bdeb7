"""What epimetheus has noted in a pi session. The last note holds for the whole file."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from recalld.features.capture.transcripts import lines
from recalld_protocol import limits

_META = "hindsight-meta"
_NAMES_META = re.compile(rb'"customType"\s*:\s*"hindsight-meta"')
_GENERATIONS_MAX = 16
_OPENING_LINES_MAX = 20


class SessionHeader(Struct, rename="camel"):
    type: Literal["session"]
    id: str
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


class Ancestor(Struct, frozen=True):
    """`elsewhere` is its header, if that names another folder than the fork's."""

    path: str
    marked: bool | None
    elsewhere: SessionHeader | None


class _Note(Struct, rename="camel"):
    type: str
    custom_type: str = ""
    data: Any = None


_openings = msgspec.json.Decoder(SessionHeader)
_notes = msgspec.json.Decoder(_Note)


def opening(file: BinaryIO) -> SessionHeader | None:
    """The header, if this is a pi session. The file is left at its start."""
    found = None
    for line in islice(lines.read(file), _OPENING_LINES_MAX):
        with suppress(ValueError, RecursionError):
            found = lines.decode(_openings, line.data or b"")
            break
    file.seek(0)
    return found


def noted(rest: Iterable[lines.RawLine]) -> dict[str, Any]:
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


def lineage(path: str) -> list[Ancestor]:
    """The files that a fork has copied from, oldest first, as far as they can be found."""
    header = own = None
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            header = own = opening(file)
    seen, found = {path}, list[Ancestor]()
    while own and header and len(found) < _GENERATIONS_MAX:
        if not (parent := _parent_file(path, header)) or parent in seen:
            break
        seen.add(path := parent)
        try:
            with open(path, "rb") as file:
                header, marked = opening(file), noted(lines.read(file)).get("marked")
        except OSError:
            # It may have said no.
            header, marked = None, False
        found.append(Ancestor(path, marked, header if header and header.cwd != own.cwd else None))
    return found[::-1]


def _parent_file(path: str, header: SessionHeader) -> str | None:
    if not (parent := header.parent_session or header.branched_from):
        return None
    # The folder may have been moved or copied since.
    beside = os.path.join(os.path.dirname(path), os.path.basename(parent))
    return next(map(os.path.realpath, filter(os.path.isfile, (beside, parent))), None)
