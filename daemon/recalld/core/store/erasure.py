"""What one purge erases. Pure.

Each feature's survey adds what it holds of the target, and what it derived from that. Then
every event says what it becomes (`Event.erased`), and what is left of it loses the text.
"""

import json
import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from recalld_protocol.common import ID_FIELDS

T = TypeVar("T")

BLANK = "[erased]"
_PLACEHOLDERS = (BLANK, "[…]")
_PLACEHOLDER = re.compile("|".join(map(re.escape, _PLACEHOLDERS)))


def shows_erasure(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def restores(stored: str | None, incoming: str | None) -> bool:
    """Whether `incoming` could be what `stored` said before a purge took text out of it."""
    first, *others = _PLACEHOLDER.split(stored or "")
    if not others or not incoming or incoming == stored or not incoming.startswith(first):
        return False
    position = len(first)
    for part in others[:-1]:
        if (found := incoming.find(part, position + 1)) < 0:
            return False
        position = found + len(part)
    return incoming[position + 1 :].endswith(others[-1]) and len(incoming) > position


@dataclass(frozen=True)
class Needle:
    """A text in any case, spacing and Unicode form, also where a tool printed it as JSON.

    `trace` is a word of it, which any JSON that holds the text has as it is.
    `mend` is given a text before and after the removal, and returns what is to be stored.
    `id` names this purge, and is random so that it says nothing of the text.
    """

    pattern: re.Pattern[str] = field(repr=False)
    trace: re.Pattern[str] = field(repr=False)
    placeholder: str
    mend: Callable[[str, str], str]
    id: str = field(default_factory=lambda: secrets.token_hex(6), kw_only=True, compare=False)

    @classmethod
    def of(cls, text: str, mend: Callable[[str, str], str] = lambda _, after: after) -> "Needle":
        plain = [unicodedata.normalize(form, text.strip()) for form in ("NFC", "NFD")]
        plain.append(text.strip())
        quoted = [
            json.dumps(each, ensure_ascii=flag)[1:-1] for each in plain for flag in (False, True)
        ]
        forms = sorted({*plain, *quoted}, key=lambda form: (-len(form), form))
        spaced = (r"\s+".join(map(re.escape, form.split())) for form in forms)
        pattern = re.compile("|".join(spaced), re.IGNORECASE)
        words = sorted({max(re.findall(r"\w*", form), key=len) for form in forms})
        trace = re.compile("|".join(words), re.IGNORECASE)
        return cls(pattern, trace, _PLACEHOLDERS[bool(pattern.search(_PLACEHOLDERS[0]))], mend)

    def within(self, text: str) -> bool:
        return bool(self.pattern.search(text))

    def scrub(self, value: T, identities: Collection[str] = ID_FIELDS) -> T:
        """`value` without the text, however it is nested. Fixed vocabularies stay as they are."""
        # Most of a store has no trace of it, and that is far quicker to tell than to walk.
        traced = self.trace.search(msgspec.json.encode(value).decode())
        return self._scrub(value, identities) if traced else value

    def _scrub(self, value: T, identities: Collection[str] = ID_FIELDS) -> T:
        result: Any = value
        if isinstance(value, str):
            after, found = self.pattern.subn(self.placeholder, value)
            result = self.mend(value, after) if found else value
        elif isinstance(value, list | tuple):
            result = type(value)(self._scrub(item, identities) for item in value)
        elif isinstance(value, dict):
            result = {self._scrub(name): self._scrub(v, identities) for name, v in value.items()}
        elif isinstance(value, msgspec.Struct):
            changes = {
                name: (self._untyped if untyped else self._scrub)(getattr(value, name), identities)
                for name, untyped in open_fields(type(value))
                if name not in identities
            }
            result = msgspec.structs.replace(value, **changes)
        return result  # type: ignore[no-any-return]

    def _untyped(self, value: Any, identities: Collection[str]) -> Any:
        """In a tool's arguments, a number can be the text too."""
        if isinstance(value, list):
            return [self._untyped(item, identities) for item in value]
        if isinstance(value, dict):
            return {self._scrub(name): self._untyped(v, identities) for name, v in value.items()}
        number = type(value) in (int, float) and self.within(str(value))
        return self._scrub(str(value) if number else value)


@dataclass(eq=False)
class Erasure:
    """`erasure[kind]` is the set of ids that go, or that lose something, of a feature's kind.

    Those ids become tombstones. A purge is of a `text`, or of a `target` that only features read.
    `spared` has, by kind, the ids of what is in use, so that some of it must stay.
    `commits` has, for some types of event, the only commits in which a purge must look at them.
    """

    target: object = None
    text: Needle | None = None
    ids: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    spared: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    commits: dict[str, set[int]] = field(default_factory=dict)

    # For the reply: how many the store loses of a kind that also has ids of things never stored,
    # and a sentence for each copy that a purge cannot reach.
    counts: dict[str, int] = field(default_factory=dict)
    unreachable: list[str] = field(default_factory=list)
    _notes: dict[type, Any] = field(default_factory=dict, init=False)

    def __getitem__(self, kind: str) -> set[str]:
        return self.ids[kind]

    def __setitem__(self, kind: str, ids: set[str]) -> None:
        self.ids[kind] = ids

    def gains(self, later: "Erasure") -> set[str] | None:
        """The ids that a later survey adds, or None if it differs in another way."""
        own, others = _pairs(self.ids), _pairs(later.ids)
        same = (self.target, self.text) == (later.target, later.text)
        if not same or _pairs(self.spared) != _pairs(later.spared) or not own <= others:
            return None
        return {id for _, id in others - own}

    def adopt(self, later: "Erasure") -> None:
        """Take over a later survey's findings, and keep the notes."""
        self.ids, self.counts, self.unreachable = later.ids, later.counts, later.unreachable
        self.commits = {kind: later.commits[kind] for kind in self.commits}

    def notes(self, kind: type[T]) -> T:
        """What a service remembers from one event to the next, in one pass over the log."""
        if kind not in self._notes:
            self._notes[kind] = kind()
        notes: T = self._notes[kind]
        return notes


def _pairs(ids: dict[str, set[str]]) -> set[tuple[str, str]]:
    return {(kind, id) for kind, found in ids.items() for id in found}


@cache
def open_fields(kind: type[msgspec.Struct]) -> list[tuple[str, bool]]:
    """The fields that may hold any text, each with whether it may hold any type."""
    return [
        (each.name, each.type is Any)
        for each in msgspec.structs.fields(kind)
        if not _is_vocabulary(each.type)
    ]


def _is_vocabulary(annotation: Any) -> bool:
    parts = [each for each in get_args(annotation) if each not in (type(None), ...)]
    return get_origin(annotation) is Literal or bool(parts and all(map(_is_vocabulary, parts)))
