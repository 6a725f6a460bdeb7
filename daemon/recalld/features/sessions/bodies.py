"""The entries' blocks. Those that arrive together are compressed together, which halves them.

A row is a pack: a line of JSON for its `first` entry, and one for each entry that follows.
"""

import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import apsw
import msgspec

from recalld_protocol.compression import zstd
from recalld_protocol.entries import Block

SCHEMA = "CREATE TABLE bodies (first INTEGER PRIMARY KEY, pack BLOB NOT NULL);"

# Only a single entry can make a larger pack. Opening one of this size takes some 40 µs.
_PACK_BYTES_MAX = 24 * 1024
_COMPRESSED_BYTES_MIN = 200
_OPEN_PACKS = 32
_blocks = msgspec.json.Decoder(list[Block])


class _Codec(threading.local):
    def __init__(self) -> None:
        self.compress = partial(
            zstd.ZstdCompressor(1).compress, mode=zstd.ZstdCompressor.FLUSH_FRAME
        )


_codec = _Codec()


def add(db: apsw.Connection, first: int, bodies: Iterable[list[Block]]) -> None:
    """Store the blocks of consecutive entries."""
    rows = []
    for lines in _packs(map(msgspec.json.encode, bodies)):
        plain = b"\n".join(lines)
        rows.append(
            (first, plain if len(plain) < _COMPRESSED_BYTES_MIN else _codec.compress(plain))
        )
        first += len(lines)
    db.executemany("INSERT INTO bodies VALUES (?, ?)", rows)


def blocks(db: apsw.Connection, entry: int) -> list[Block]:
    (found,) = blocks_of_each(db, [entry])
    return found


def blocks_of_each(db: apsw.Connection, entries: Iterable[int]) -> Iterator[list[Block]]:
    """Quicker than one by one, since neighbours share a pack."""
    first, lines = 0, list[bytes]()
    try:
        for entry in entries:
            if not first <= entry < first + len(lines):
                first, lines = _pack_with(db, entry)
            yield _blocks.decode(lines[entry - first])
    except (zstd.ZstdError, ValueError, IndexError) as error:
        raise apsw.CorruptError("An entry's body cannot be read") from error


def replace(db: apsw.Connection, entry: int, new: list[Block]) -> None:
    first, lines = _pack_with(db, entry)
    packed = [new if at == entry else _blocks.decode(line) for at, line in enumerate(lines, first)]
    db.execute("DELETE FROM bodies WHERE first = ?", (first,))
    add(db, first, packed)


def remove(db: apsw.Connection, entries: Iterable[int]) -> None:
    """With each of them must go all that arrived together with it."""
    db.executemany("DELETE FROM bodies WHERE first = ?", zip(entries))


def _packs(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    pack: list[bytes] = []
    size = 0
    for line in lines:
        if pack and size + len(line) > _PACK_BYTES_MAX:
            yield pack
            pack, size = [], 0
        pack.append(line)
        size += len(line) + 1
    if pack:
        yield pack


def _pack_with(db: apsw.Connection, entry: int) -> tuple[int, list[bytes]]:
    query = "SELECT first, pack FROM bodies WHERE first <= ? ORDER BY first DESC LIMIT 1"
    first, pack = db.execute(query, (entry,)).get
    if pack.startswith(b"["):
        return first, pack.split(b"\n")
    small = (zstd.get_frame_info(pack).decompressed_size or 0) <= _PACK_BYTES_MAX
    return first, (_recently_opened if small else _opened)(pack)


def _opened(pack: bytes) -> list[bytes]:
    return zstd.decompress(pack).split(b"\n")


_recently_opened = lru_cache(_OPEN_PACKS)(_opened)
