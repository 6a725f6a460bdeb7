"""Passages' vectors by content hash, cached on disk for each model, and the search among them.

A small set is held in memory, and a query is compared with all of it. Of a large set only the signs
are held. They choose a shortlist, whose vectors are read from the disk. Either way, every cosine
that is given out is exact.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import apsw
import numpy as np
import structlog
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.features.corpus.columns import Flags, Floats, Ids
from recalld.features.embedding import signs
from recalld.features.embedding.embedders import Vector
from recalld.features.embedding.signs import Signs

logger = structlog.get_logger()

HELD_VECTORS_MAX = 65_536
SHORTLIST = 1500
_BLOCK_ROWS = 16_384

# The vectors of some rows of the cache, joined, or nothing if they cannot be read.
Read = Callable[[Ids], bytes]


@dataclass(frozen=True)
class _Lookup:
    """Finds a digest's place in some arrays: `places` are in the order of `ascending`."""

    ascending: Ids
    places: Ids

    def find(self, digests: Ids) -> Ids:
        """-1 where there is none."""
        if not self.ascending.size:
            return np.full(digests.size, -1)
        at = np.minimum(np.searchsorted(self.ascending, digests), self.ascending.size - 1)
        return np.where(self.ascending[at] == digests, self.places[at], -1)


@dataclass(frozen=True)
class _Rows:
    """By place. `held` is the vectors, or else their signs, and has room for more."""

    digests: Ids
    rowids: Ids
    inverse_norms: NDArray[np.float32]
    lookup: _Lookup
    length: int
    held: Vector | Signs
    read: Read

    def vectors(self, places: Ids) -> tuple[Ids, Vector]:
        """Those of the places whose vectors can be had, and the vectors."""
        if self.held.dtype == np.int8:
            return places, self.held[places].view(np.int8)
        data = self.read(self.rowids[places])
        if len(data) != places.size * self.length:
            places, data = places[:0], b""
        return places, np.frombuffer(data, np.int8).reshape(-1, self.length)


class Similarities:
    """One query's cosines. Most of the work is done at once, on the thread that makes this."""

    def __init__(self, rows: _Rows, query: Vector, among: Ids | None) -> None:
        self._rows, self._query = rows, query
        self._cosines: Floats | None = None
        size = rows.digests.size
        chosen = slice(size) if among is None else among
        if rows.held.dtype == np.int8:
            self._cosines = np.full(size, np.nan)
            self._cosines[chosen] = self._compared(chosen, rows.held[chosen].view(np.int8))
            self._later: Iterator[tuple[Ids, Floats]] = iter(())
            self._rounds = [(rows.digests[chosen], self._cosines[chosen])]
        else:
            found = signs.distances(rows.held[:, chosen].view(np.uint64), query)
            rounds = signs.nearest(found, SHORTLIST)
            self._later = (self._read(each if among is None else among[each]) for each in rounds)
            self._rounds = list(islice(self._later, 1))

    def of(self, digests: Ids) -> Floats:
        """NaN where there is no vector."""
        places, cosines = self._rows.lookup.find(digests), np.full(digests.size, np.nan)
        known = places >= 0
        if self._cosines is not None:
            cosines[known] = self._cosines[places[known]]
        elif (found := self._read(places[known])[1]).size:
            cosines[known] = found
        return cosines

    def nearest(self, least: float) -> Iterator[tuple[Ids, Floats]]:
        """Digests and cosines in rounds, until most of a round are below `least`. Ask only once."""
        for digests, cosines in chain(self._rounds, self._later):
            yield digests, cosines
            if np.count_nonzero(cosines >= least) * 2 <= cosines.size:
                return

    def _read(self, places: Ids) -> tuple[Ids, Floats]:
        places, vectors = self._rows.vectors(places)
        return self._rows.digests[places], self._compared(places, vectors)

    def _compared(self, places: Ids | slice, vectors: Vector) -> Floats:
        if not vectors.size:
            return np.empty(0)
        products = np.einsum("ij,j->i", vectors, self._query.astype(np.int32))
        cosines: Floats = products * (
            self._rows.inverse_norms[places] * _inverse_norms(self._query[None])
        )
        return cosines


class VectorSet:
    """One thread adds, and any may search: `_rows` is replaced whole, after the rows it names."""

    def __init__(self, read: Read) -> None:
        none, norms = np.empty(0, np.int64), np.empty(0, np.float32)
        lookup = _Lookup(none, none)
        self._rows = _Rows(none, none, norms, lookup, 0, np.empty((0, 0), np.int8), read)

    def __len__(self) -> int:
        return self._rows.digests.size

    def lacks(self, digests: Ids) -> Flags:
        return self._rows.lookup.find(digests) < 0

    def of(self, digests: Ids) -> dict[int, bytes]:
        """Those that it has."""
        rows = self._rows
        places = rows.lookup.find(digests)
        places, vectors = rows.vectors(places[places >= 0])
        return dict(zip(rows.digests[places].tolist(), map(bytes, vectors), strict=True))

    def add(self, digests: Ids, rowids: Ids, vectors: Vector) -> None:
        self.check_length(vectors.shape[1])
        rows, order = self._rows, np.argsort(digests)
        at = np.searchsorted(rows.lookup.ascending, digests[order])
        self._rows = _Rows(
            np.concatenate([rows.digests, digests]),
            np.concatenate([rows.rowids, rowids]),
            np.concatenate([rows.inverse_norms, _inverse_norms(vectors)]),
            _Lookup(
                np.insert(rows.lookup.ascending, at, digests[order]),
                np.insert(rows.lookup.places, at, order + len(self)),
            ),
            vectors.shape[1],
            self._holding(vectors),
            rows.read,
        )

    def compare(self, query: Vector, among: Ids | None = None) -> Similarities:
        """With every vector, or only with those `among` some digests."""
        self.check_length(query.size)
        rows = self._rows
        if among is not None:
            places = np.sort(rows.lookup.find(np.sort(among)))
            among = places[np.diff(places, prepend=-1) > 0]
        return Similarities(rows, query, among)

    def check_length(self, length: int) -> None:
        if self._rows.length not in (0, length):
            raise ValueError("The embedder returned a vector of another length")

    def _holding(self, vectors: Vector) -> Vector | Signs:
        """Room that is never written to takes no memory."""
        held, start, stop = self._rows.held, len(self), len(self) + len(vectors)
        if not start:
            held = np.zeros((HELD_VECTORS_MAX, vectors.shape[1]), np.int8)
        if stop <= HELD_VECTORS_MAX:
            held[start:stop] = vectors
            return held
        if held.dtype == np.int8:
            held = signs.of(held[:start].view(np.int8))
        if held.shape[1] < stop:
            earlier, held = held[:, :start], np.zeros((len(held), 2 * stop), np.uint64)
            held[:, :start] = earlier
        held[:, start:stop] = signs.of(vectors)
        return held


def _inverse_norms(vectors: Vector) -> NDArray[np.float32]:
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
    inverse: NDArray[np.float32] = (1 / np.sqrt(np.maximum(squares, 1))).astype(np.float32)
    return inverse


class VectorCache:
    """Apart from the read model, so that a rebuild embeds nothing again. Damage empties it."""

    def __init__(self, folder: Path, model: str, names: Sequence[str]) -> None:
        self.model = model
        self._path = folder / f"vectors-{hashlib.sha256(model.encode()).hexdigest()[:16]}.db"
        self._reading = threading.Lock()
        try:
            self._open(names)
        except (apsw.Error, ValueError, TypeError):
            sql.remove(self._path)
            self._open(names)

    def add(self, name: str, digests: Sequence[int], vectors: Sequence[Vector]) -> None:
        stacked = np.stack(vectors)
        self.sets[name].check_length(stacked.shape[1])
        with self._db:
            first = (self._db.execute(f"SELECT max(rowid) FROM {name}").get or 0) + 1
            rowids = np.arange(first, first + len(digests))
            self._db.executemany(
                f"INSERT INTO {name} (rowid, digest, vector) VALUES (?, ?, ?)",
                zip(rowids.tolist(), digests, map(bytes, stacked), strict=True),
            )
        self.sets[name].add(np.array(digests, np.int64), rowids, stacked)

    def close(self) -> None:
        with self._reading:
            self._reader.close()
        self._db.close()

    def _open(self, names: Sequence[str]) -> None:
        self._db = sql.connect(self._path)
        try:
            self.sets = {name: self._load(name) for name in names}
            # A search must not wait for the thread that adds, whose priority is low.
            self._reader = sql.connect(self._path, create=False)
        except BaseException:
            self._db.close()
            raise

    def _load(self, name: str) -> VectorSet:
        vectors = VectorSet(partial(self._read, name))
        self._db.execute(
            f"CREATE TABLE IF NOT EXISTS {name} (digest INTEGER NOT NULL, vector BLOB NOT NULL)"
        )
        rows = self._db.execute(f"SELECT digest, rowid, vector FROM {name}")
        while block := list(islice(rows, _BLOCK_ROWS)):
            digests, rowids, blobs = zip(*block, strict=True)
            vectors.add(
                np.array(digests, np.int64),
                np.array(rowids, np.int64),
                np.frombuffer(b"".join(blobs), np.int8).reshape(len(block), -1),
            )
        return vectors

    def _read(self, name: str, rowids: Ids) -> bytes:
        """A search may outlast this cache, or meet damage in it. It then goes by keywords."""
        query = f"""
            SELECT CAST(group_concat(vector, '') AS BLOB)
            FROM json_each(?) CROSS JOIN {name} stored ON stored.rowid = value
        """
        try:
            with self._reading:
                return self._reader.execute(query, (sql.as_json(rowids.tolist()),)).get or b""
        except apsw.Error as error:
            logger.warning("vectors were not read", error=type(error).__name__)
            return b""


def prune(folder: Path, kept: Mapping[str, Ids]) -> None:
    """Leave no trace of any other vector in any model's cache. None may be open."""
    for path in folder.glob("vectors-*.db"):
        try:
            with closing(sql.connect(path)) as db:
                for name, digests in kept.items():
                    db.execute(
                        f"DELETE FROM {name} WHERE digest NOT IN (SELECT value FROM json_each(?))",
                        (sql.as_json(digests.tolist()),),
                    )
                db.execute("VACUUM")
        except apsw.Error:
            sql.remove(path)
