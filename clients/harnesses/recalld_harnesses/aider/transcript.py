"""`.aider.chat.history.md`: Markdown for all launches in a project, each of which is a session."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from recalld_harnesses.aider import content, speakers
from recalld_harnesses.shared import stores
from recalld_harnesses.shared.rewritten import Document, Rewritten
from recalld_harnesses.shared.transcript import Header, Message, NotATranscript
from recalld_protocol.entries import Entry

_FILE_BYTES_MAX = 256 * 2**20
_OPENING_BYTES = 4096
_HEADING = re.compile(rb"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \r]*$", re.M)
_BEFORE_HEADING = b"\xef\xbb\xbf \t\r\n"
_INPUTS = ".aider.input.history"
_INPUT = re.compile(r"^# (\d{4}-\d\d-\d\d [\d:.]+)\n((?:\+.*\n?)+)", re.MULTILINE)


class _Launch(NamedTuple):
    """`began` is in local time. `start` and `end` are offsets."""

    began: str
    start: int
    end: int


class _History(Rewritten):
    suffixes = (".aider.chat.history.md",)

    def is_store(self, file: str) -> bool:
        with open(file, "rb") as opened:
            opening = opened.read(_OPENING_BYTES)
        if _HEADING.match(opening.lstrip(_BEFORE_HEADING)):
            return True
        # Its start may have been cut off.
        return file.endswith(self.suffixes)

    def sessions(self, file: str) -> list[str]:
        if not (launches := _launches(_bytes(file))):
            raise NotATranscript("it has no line `# aider chat started at …` in UTF-8")
        return list(launches)

    def load(self, path: str) -> Document:
        file, key = stores.split(path)
        document, data = Document(path), _bytes(file)
        if not (launch := _launches(data).get(key or "")):
            return document
        folder = os.path.dirname(file)
        # Aider has no ids, and a script may start it in two projects within a second.
        place = zlib.crc32(os.fsencode(os.path.basename(folder)))
        text = data[launch.start : launch.end].decode(errors="replace").replace("\r\n", "\n")
        runs = list(speakers.runs(text.split("\n"), data.count(b"\n", 0, launch.start) + 1))
        document.header = Header(f"aider-{key}-{place:08x}", folder)
        _read(document, runs, launch.began, _inputs(folder, launch.began))
        return document if document.records or document.broken else Document(path)


def _read(
    document: Document, runs: list[speakers.Run], began: str, inputs: list[tuple[str, str]]
) -> None:
    """The history has no times. A prompt's is in the input history, and holds for its answers."""
    time, count = began, 0
    for index, run in enumerate(runs):
        if run.speaker == "user":
            found = next((n for n, (_, text) in enumerate(inputs) if text == run.text), None)
            if found is not None:
                time, inputs = inputs[found][0], inputs[found + 1 :]
        with document.record(run.line) as items:
            at = datetime.fromisoformat(time).astimezone(UTC)
            for role, blocks in content.said(runs, index):
                count += bool(blocks)
                entry = Entry(id=str(count), at=at, role=role, blocks=blocks)
                items += [Message(entry, f"{document.header.session}/{count}")] if blocks else []


def _launches(data: bytes) -> dict[str, _Launch]:
    headings = list(_headings(data))
    ends = [*(each.start() for each in headings[1:]), len(data)]
    launches, counts = {}, Counter[str]()
    for heading, end in zip(headings, ends, strict=False):
        began = heading[1].decode()
        counts[began] += 1
        key = began.replace(" ", "T").replace(":", "-") + (
            f"-{counts[began]}" if counts[began] > 1 else ""
        )
        launches[key] = _Launch(began, heading.end(), end)
    return launches


def _headings(data: bytes) -> Iterator[re.Match[bytes]]:
    """A pattern that begins with `^` would be tried at every byte."""
    for found in _HEADING.finditer(data):
        if data[max(found.start() - 1, 0) : found.start()] in b"\n\xbf":
            yield found


def _inputs(folder: str, since: str) -> list[tuple[str, str]]:
    """Each prompt's time and text."""
    with suppress(OSError, NotATranscript):
        text = _bytes(os.path.join(folder, _INPUTS)).decode(errors="replace").replace("\r\n", "\n")
        later = (each for each in _INPUT.findall(text) if each[0] >= since)
        return [(time, re.sub(r"(?m)^\+| +$", "", lines).strip()) for time, lines in later]
    return []


def _bytes(file: str) -> bytes:
    if not os.path.isfile(file):
        raise NotATranscript("it is not a regular file")
    if os.path.getsize(file) > _FILE_BYTES_MAX:
        raise NotATranscript(f"it is over the limit of {_FILE_BYTES_MAX:,} bytes")
    return Path(file).read_bytes()


TRANSCRIPTS = _History()
