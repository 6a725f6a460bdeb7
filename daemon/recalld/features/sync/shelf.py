"""The objects of a space, by name, as trio tasks use them.

    ORIGIN/pN        the Nth page of that origin's journal
    ORIGIN/bRANDOM   a body
    bells/ORIGINN    empty; says that there are N pages, so that one listing shows all news

A bell is only a hint, and so is not signed.
"""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import trio
from msgspec import Struct

from recalld.core.places import Place, PlaceError
from recalld.features.sync.items import Item
from recalld.features.sync.pages import Page
from recalld.features.sync.sealing import ORIGIN_CHARS, Newer, Seal, Unreadable

T = TypeVar("T")

_BELL = re.compile(rf"bells/([0-9a-f]{{{ORIGIN_CHARS}}})(\d{{1,12}})")
_PAGE = re.compile(r"(\w+)/p(\d{1,12})")


class Absent(Exception):
    """It has yet to arrive, or has been lost."""


class Cloned(Exception):
    """A copy of this store writes under the same origin."""


Fault = Absent | Unreadable | Newer

# An object that is absent is most often on its way.
_PATIENCE_EXCHANGES = 30


class Complaints:
    """When to ask the writer of an object that cannot be read to write it again."""

    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()

    def due(self, faults: Mapping[str, Exception], *, asked: bool) -> list[str]:
        self._failures = Counter({name: self._failures[name] + 1 for name in faults})
        turns = {Unreadable: 1, Absent: _PATIENCE_EXCHANGES}
        return [
            name
            for name, fault in faults.items()
            if type(fault) in turns and (asked or self._failures[name] == turns[type(fault)])
        ]


def page_name(origin: str, number: int) -> str:
    return f"{origin}/p{number}"


def origin_of(name: str) -> str:
    return name.partition("/")[0]


def page_of(name: str) -> tuple[str, int] | None:
    found = _PAGE.fullmatch(name)
    return (found[1], int(found[2])) if found else None


def pages_lacking(origin: str, pages: int, there: Collection[str]) -> list[str]:
    names = (page_name(origin, number) for number in range(1, pages + 1))
    return [name for name in names if name not in there]


def was_lost(lacking: list[str], origin: str, pages: int, *, interrupted: bool) -> bool:
    """If writing was `interrupted`, the last page may have been logged and never put."""
    return bool(lacking) and not (interrupted and lacking == [page_name(origin, pages)])


async def blocking(work: Callable[[], T]) -> T:
    """A place that hangs must not keep the daemon from stopping."""
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True)


class Shelf:
    def __init__(self, place: Place, seal: Seal) -> None:
        self.place = place
        self.seal = seal
        self._own_bells: set[str] = set()

    def new_body_name(self) -> str:
        return f"{self.seal.origin}/b{secrets.token_hex(12)}"

    async def bells(self) -> dict[str, int]:
        """How many pages each origin has."""
        counts: dict[str, int] = {}
        self._own_bells = set()
        for name in await self.names("bells"):
            if found := _BELL.fullmatch(name):
                counts[found[1]] = max(counts.get(found[1], 0), int(found[2]))
                self._own_bells.update([name] if found[1] == self.seal.origin else [])
        return counts

    async def ring(self, pages: int) -> None:
        name = f"bells/{self.seal.origin}{pages}"
        await blocking(partial(self.place.put, name, b""))
        await self.delete(self._own_bells - {name})
        self._own_bells = {name}

    async def names(self, prefix: str) -> list[str]:
        return await blocking(partial(self.place.list, f"{prefix}/"))

    async def page(self, origin: str, number: int) -> Page | Fault:
        found: Page | Fault = await self.read(page_name(origin, number), Page)
        return found

    async def item(self, name: str) -> Item | Fault:
        found: Item | Fault = await self.read(name, Item)
        return found

    async def read(self, name: str, kind: Any, seal: Seal | None = None) -> Any:
        """The object, or its `Fault`."""
        return await blocking(partial(self._read, name, kind, seal or self.seal))

    async def put(self, objects: Sequence[tuple[str, Struct]], seal: Seal | None = None) -> None:
        for name, value in objects:
            await blocking(partial(self._write, name, value, seal or self.seal))

    async def delete(self, names: Collection[str]) -> None:
        if names:
            await blocking(partial(self.place.delete, sorted(names)))

    def _write(self, name: str, value: Struct, seal: Seal) -> None:
        self.place.put(name, seal.close(name, value))

    def _read(self, name: str, kind: Any, seal: Seal) -> Any:
        try:
            data = self.place.get(name)
            return Absent() if data is None else seal.open(name, data, kind)
        except (Unreadable, Newer) as fault:
            return fault
        except PlaceError as error:
            if error.kind == "large":
                return Unreadable()
            raise
