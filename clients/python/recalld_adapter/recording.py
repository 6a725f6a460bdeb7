"""Giving messages that have neither id nor time the same ones every time. Pure but for the clock.

An id is random, because the store may hold no hash of a text that was redacted or purged. The
ledger that leads from a message to its id belongs to the host, which has the text anyway.
"""

import os
from collections.abc import Iterator, MutableMapping, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from recalld_adapter import formats
from recalld_adapter.formats import Unit
from recalld_protocol import limits
from recalld_protocol.entries import Entry

Ledger = MutableMapping[str, str]

_BATCH_BYTES = limits.FRAME_BYTES_MAX // 8
_TICK = timedelta(microseconds=1)


def entries(units: Sequence[Unit], ledger: Ledger) -> dict[int, Entry]:
    """By the index of their unit. A message that is changed, and all after it, is a new branch."""
    found: dict[int, Entry] = {}
    last: Entry | None = None
    for index, unit in enumerate(units):
        if not unit.role:
            continue
        blocks, parent = unit.blocks(), last.id if last else None
        key = formats.digest((parent, unit.role, msgspec.to_builtins(blocks)))
        if key not in ledger:
            now = datetime.now(UTC)
            at = max(now, last.at + _TICK) if last else now
            ledger[key] = f"{os.urandom(6).hex()} {at.isoformat()}"
        id, moment = ledger[key].split()
        last = found[index] = Entry(
            id=id, parent=parent, at=datetime.fromisoformat(moment), role=unit.role, blocks=blocks
        )
    return found


def batches(waiting: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in waiting:
        added = len(ascii(entry))
        if batch and (size + added > _BATCH_BYTES or len(batch) == limits.APPEND_ENTRIES_MAX):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += added
    if batch:
        yield batch
