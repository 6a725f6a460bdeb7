"""The files that a pi session was forked from."""

import os
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from recalld_harnesses.shared import lines
from recalld_harnesses.shared.jsonl import OPENING_LINES_MAX
from recalld_harnesses.shared.transcript import Ancestor, Header

_GENERATIONS_MAX = 16


class SessionHeader(Struct, rename="camel"):
    type: Literal["session"]
    id: str
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


_openings = msgspec.json.Decoder(SessionHeader)


def opening(file: BinaryIO) -> SessionHeader | None:
    """The header, if this is a pi session. The file is left at its start."""
    found = None
    for line in islice(lines.read(file), OPENING_LINES_MAX):
        with suppress(ValueError, RecursionError):
            found = lines.decode(_openings, line.data or b"")
            break
    file.seek(0)
    return found


def ancestors(path: str) -> list[Ancestor]:
    """Oldest first, as far as they can be found."""
    header = own = _header_of(path)
    seen, found = {path}, list[Ancestor]()
    while own and header and len(found) < _GENERATIONS_MAX:
        if not (parent := _parent_file(path, header)) or parent in seen:
            break
        seen.add(path := parent)
        header = _header_of(path)
        elsewhere = Header(header.id, header.cwd) if header and header.cwd != own.cwd else None
        found.append(Ancestor(path, elsewhere))
    return found[::-1]


def _header_of(path: str) -> SessionHeader | None:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return opening(file)
    return None


def _parent_file(path: str, header: SessionHeader) -> str | None:
    if not (parent := header.parent_session or header.branched_from):
        return None
    # The folder may have been moved or copied since.
    beside = os.path.join(os.path.dirname(path), os.path.basename(parent))
    return next(map(os.path.realpath, filter(os.path.isfile, (beside, parent))), None)
