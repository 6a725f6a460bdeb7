"""Finding the stored text that today's patterns would redact, so that a purge can erase it."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import re2

from recalld.core.log.appender import Log
from recalld.core.log.segments import Cursor
from recalld.core.privacy import markers
from recalld.core.privacy.redaction import names, redacted
from recalld.core.privacy.secrets import MASK, Redactor
from recalld.core.store.erasure import Needle
from recalld.core.store.events import Catalog, Event
from recalld_protocol.common import ID_FIELDS
from recalld_protocol.purge import Secret

T = TypeVar("T")

# A shorter one, such as the password "postgres", is a secret only where it stands as one.
_DISTINCT_CHARS_MIN = 16
_DISTINCT_CHARS_MAX = 200
_CONTEXT_CHARS = 40
_NEVER = r"[^\x00-\x{10FFFF}]"


@dataclass(frozen=True)
class SecretsNeedle(Needle):
    """What the redactor finds, and the long secrets among that wherever else they were repeated."""

    redactor: Redactor = field(repr=False, kw_only=True)

    def scrub(self, value: T, identities: Collection[str] = ID_FIELDS) -> T:
        return super().scrub(redacted(value, self.redactor), {*identities, *names()})


class Scan(Redactor):
    """A redactor that notes what it masks, once for each secret."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._event: Any = None
        self._found: dict[str, Secret] = {}

    def read(self, log: Log, catalog: Catalog, through: int) -> None:
        for self._event in _events(log, catalog, through):
            redacted(self._event, self)

    def found(self) -> list[Secret]:
        repeated = _any_of(self._found)
        for secret in self._found.values():
            secret.shown = repeated.sub(MASK, secret.shown)
        return list(self._found.values())

    def needle(self) -> Needle:
        sizes = range(_DISTINCT_CHARS_MIN, _DISTINCT_CHARS_MAX)
        long = [each for each in self._found if len(each) in sizes and " " not in each]
        forms = {*long, *(json.dumps(each, ensure_ascii=False)[1:-1] for each in long)}
        pattern = _any_of(forms)
        return SecretsNeedle(pattern, pattern, MASK, markers.keeping_level, redactor=self._redactor)

    def spans(self, text: str) -> list[tuple[int, int]]:
        spans = self._redactor.spans(text)
        for start, stop in spans:
            self._note(text[start:stop], _around(text, spans, start, stop))
        return spans

    def redact(self, text: str, *, keep_lines: bool = False) -> str:
        self.spans(text)
        return text

    def redact_field(self, name: str, value: str) -> str:
        if self._redactor.redact_field(name, value) == MASK != value:
            self._note(value, f"{self._redactor.redact(name)}: {MASK}")
            return value
        return self.redact(value)

    def _note(self, secret: str, shown: str) -> None:
        memory = getattr(self._event, "memory", None)
        session = None if memory else getattr(self._event, "session", None)
        first = Secret(shown=shown, memory=memory and memory.id, session=session)
        self._found.setdefault(secret, first).times += 1


def _any_of(texts: Collection[str]) -> Any:
    short = (text for text in texts if len(text) < _DISTINCT_CHARS_MAX * 2)
    longest_first = sorted(short, key=lambda text: (-len(text), text))
    return re2.compile("|".join(map(re2.escape, longest_first)) or _NEVER)


def _events(log: Log, catalog: Catalog, through: int) -> Iterator[Event]:
    for line in Cursor(log.folder, 0).read(through):
        yield from map(catalog.decode_stored, map(log.blobs.fetch, line.events))


def _around(text: str, spans: list[tuple[int, int]], start: int, stop: int) -> str:
    """The mask between whole words of its line, without any of a neighbouring secret."""
    first = max(start - _CONTEXT_CHARS, 0, *(end for _, end in spans if end <= start))
    last = min(stop + _CONTEXT_CHARS, len(text), *(begin for begin, _ in spans if begin >= stop))
    before = text[first:start].rpartition("\n")[2]
    after = text[stop:last].partition("\n")[0]
    if len(after) == _CONTEXT_CHARS:
        after = after.rpartition(" ")[0]
    if len(before) == _CONTEXT_CHARS and " " in before:
        before = before.partition(" ")[2]
    level = markers.level_within(text[start:stop], text)
    return markers.marked(" ".join(f"{before}{MASK}{after}".split()), level)
