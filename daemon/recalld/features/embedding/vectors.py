"""Passages' vectors by content hash: in memory for search, and cached on disk for each model."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.features.corpus.columns import Flags, Floats, Ids
from recalld.features.embedding.embedders import Vector

_BLOCK_ROWS = 16_384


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
class Similarities:
    """One query's cosine with the vector of each digest."""

    digests: Ids
    cosines: Floats
    lookup: _Lookup

    def of(self, digests: Ids) -> Floats:
        """NaN where there is no vector."""
        places = self.lookup.find(digests)
        return np.where(places < 0, np.nan, self.cosines[places] if self.cosines.size else 0)


@dataclass(frozen=True)
class _Rows:
    digests: Ids
    inverse_norms: NDArray[np.float32]
    lookup: _Lookup


class VectorSet:
    """One thread adds, and any may search: `_rows` is replaced whole, after the rows it names."""

    def __init__(self) -> None:
        self._blocks: list[Vector] = []
        nothing = np.empty(0, np.int64)
        self._rows = _Rows(nothing, np.empty(0, np.float32), _Lookup(nothing, nothing))

    def __len__(self) -> int:
        return self._rows.digests.size

    def lacks(self, digests: Ids) -> Flags:
        return self._rows.lookup.find(digests) < 0

    def of(self, digests: Ids) -> dict[int, bytes]:
        """Those that it has."""
        places = zip(digests.tolist(), self._rows.lookup.find(digests).tolist(), strict=True)
        return {
            digest: self._blocks[at // _BLOCK_ROWS][at % _BLOCK_ROWS].tobytes()
            for digest, at in places
            if at >= 0
        }

    def add(self, digests: Ids, vectors: Vector) -> None:
        self._check_length(vectors.shape[1])
        rows = self._rows
        row = first = rows.digests.size
        while row < first + digests.size:
            block, start = divmod(row, _BLOCK_ROWS)
            if block == len(self._blocks):
                self._blocks.append(np.zeros((_BLOCK_ROWS, vectors.shape[1]), np.int8))
            part = vectors[row - first :][: _BLOCK_ROWS - start]
            self._blocks[block][start : start + len(part)] = part
            row += len(part)
        order = np.argsort(digests)
        at = np.searchsorted(rows.lookup.ascending, digests[order])
        self._rows = _Rows(
            np.concatenate([rows.digests, digests]),
            np.concatenate([rows.inverse_norms, _inverse_norms(vectors)]),
            _Lookup(
                np.insert(rows.lookup.ascending, at, digests[order]),
                np.insert(rows.lookup.places, at, order + first),
            ),
        )

    def compare(self, query: Vector, among: Ids | None = None) -> Similarities:
        """With every vector, or only with those `among` some digests."""
        self._check_length(query.size)
        rows = self._rows
        digests, lookup, scales = rows.digests, rows.lookup, rows.inverse_norms
        starts = range(0, digests.size, _BLOCK_ROWS)
        parts = [
            block[: digests.size - at] for block, at in zip(self._blocks, starts, strict=False)
        ]
        if among is not None:
            places = np.sort(lookup.find(np.sort(among)))
            places = places[np.diff(places, prepend=-1) > 0]
            chosen = np.split(places, np.searchsorted(places, starts[1:]))
            parts = [part[each % _BLOCK_ROWS] for part, each in zip(parts, chosen, strict=False)]
            digests, scales = digests[places], scales[places]
            order = np.argsort(digests)
            lookup = _Lookup(digests[order], order)
        products = (np.einsum("ij,j->i", part, query.astype(np.int32)) for part in parts)
        cosines = np.concatenate([np.empty(0), *products])
        cosines *= scales * _inverse_norms(query[None])
        return Similarities(digests, cosines, lookup)

    def _check_length(self, length: int) -> None:
        if self._blocks and self._blocks[0].shape[1] != length:
            raise ValueError("The embedder returned a vector of another length")


def _inverse_norms(vectors: Vector) -> NDArray[np.float32]:
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
    inverse: NDArray[np.float32] = (1 / np.sqrt(np.maximum(squares, 1))).astype(np.float32)
    return inverse


class VectorCache:
    """Apart from the read model, so that a rebuild embeds nothing again. Damage empties it."""

    def __init__(self, folder: Path, model: str, names: Sequence[str]) -> None:
        self.model = model
        self._path = folder / f"vectors-{hashlib.sha256(model.encode()).hexdigest()[:16]}.db"
        try:
            self._open(names)
        except (apsw.Error, ValueError, TypeError):
            sql.remove(self._path)
            self._open(names)

    def add(self, name: str, digests: Sequence[int], vectors: Sequence[Vector]) -> None:
        self.sets[name].add(np.array(digests, np.int64), np.stack(vectors))
        with self._db:
            rows = [
                (digest, vector.tobytes()) for digest, vector in zip(digests, vectors, strict=True)
            ]
            self._db.executemany(f"INSERT INTO {name} VALUES (?, ?)", rows)

    def close(self) -> None:
        self._db.close()

    def _open(self, names: Sequence[str]) -> None:
        self._db = sql.connect(self._path)
        try:
            self.sets = {name: self._load(name) for name in names}
        except BaseException:
            self._db.close()
            raise

    def _load(self, name: str) -> VectorSet:
        vectors = VectorSet()
        self._db.execute(
            f"CREATE TABLE IF NOT EXISTS {name} (digest INTEGER NOT NULL, vector BLOB NOT NULL)"
        )
        rows = self._db.execute(f"SELECT digest, vector FROM {name}")
        while block := list(islice(rows, _BLOCK_ROWS)):
            digests, blobs = zip(*block, strict=True)
            vectors.add(
                np.array(digests, np.int64),
                np.frombuffer(b"".join(blobs), np.int8).reshape(len(block), -1),
            )
        return vectors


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
