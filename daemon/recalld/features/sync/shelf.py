"""The objects of a space, by name, as trio tasks use them.

    ORIGIN/pN        the Nth page of that origin's journal
    ORIGIN/bRANDOM   a body
    bells/ORIGINN    empty; says that there are N pages, so that one listing shows all news

A bell is only a hint, and so is not signed.
"""

import re
import secrets
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, TypeVar

import trio

from recalld.core.places import Place, PlaceError
from recalld.features.sync.items import Item
from recalld.features.sync.pages import Page
from recalld.features.sync.sealing import ORIGIN_CHARS, Newer, Seal, Unreadable

T = TypeVar("T")

_BELL = re.compile(rf"bells/([0-9a-f]{{{ORIGIN_CHARS}}})(\d{{1,12}})")
_PAGE = re.compile(r"(\w+)/p(\d{1,12})")


class Absent(Exception):
    """It has yet to arrive, or has been lost."""


Fault = Absent | Unreadable | Newer


def page_name(origin: str, number: int) -> str:
    return f"{origin}/p{number}"


def origin_of(name: str) -> str:
    return name.partition("/")[0]


def page_of(name: str) -> tuple[str, int] | None:
    found = _PAGE.fullmatch(name)
    return (found[1], int(found[2])) if found else None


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
        found: Page | Fault = await blocking(partial(self._read, page_name(origin, number), Page))
        return found

    async def item(self, name: str) -> Item | Fault:
        found: Item | Fault = await blocking(partial(self._read, name, Item))
        return found

    async def put(self, objects: Sequence[tuple[str, Page | Item]]) -> None:
        for name, value in objects:
            await blocking(partial(self._write, name, value))

    async def delete(self, names: Collection[str]) -> None:
        if names:
            await blocking(partial(self.place.delete, sorted(names)))

    def _write(self, name: str, value: Page | Item) -> None:
        self.place.put(name, self.seal.close(name, value))

    def _read(self, name: str, kind: Any) -> Any:
        try:
            data = self.place.get(name)
            return Absent() if data is None else self.seal.open(name, data, kind)
        except (Unreadable, Newer) as fault:
            return fault
        except PlaceError as error:
            if error.kind == "large":
                return Unreadable()
            raise
