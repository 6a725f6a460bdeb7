"""Passages' vectors by content hash: in memory for search, and cached on disk for each model."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import apsw
import numkong
import numpy as np
from numpy.typing import NDArray

from recalld.store import sql
from recalld.text.embedders import Vector

Digests = NDArray[np.int64]

_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Similarities:
    """One query's cosine with every vector of a set, by ascending digest."""

    digests: Digests
    cosines: NDArray[np.float64]

    def of(self, digests: Digests) -> NDArray[np.float64]:
        """NaN where there is no vector."""
        if not self.digests.size:
            return np.full(digests.size, np.nan)
        places = np.minimum(np.searchsorted(self.digests, digests), self.digests.size - 1)
        return np.where(self.digests[places] == digests, self.cosines[places], np.nan)


class VectorSet:
    """One thread adds, and any may search: `_order` is replaced whole, after the rows it names."""

    def __init__(self) -> None:
        self._blocks: list[Vector] = []
        self._order: tuple[Digests, NDArray[np.int64]] = (
            np.empty(0, np.int64),
            np.empty(0, np.int64),
        )

    def __len__(self) -> int:
        return self._order[0].size

    def lacks(self, digests: Digests) -> NDArray[np.bool_]:
        known = self._order[0]
        return np.isnan(Similarities(known, np.broadcast_to(0.0, known.size)).of(digests))

    def add(self, digests: Digests, vectors: Vector) -> None:
        if self._blocks and vectors.shape[1] != self._blocks[0].shape[1]:
            raise ValueError("The vectors have another length than before")
        known, rows = self._order
        row = known.size
        while row < known.size + digests.size:
            block, start = divmod(row, _BLOCK_ROWS)
            if block == len(self._blocks):
                self._blocks.append(np.zeros((_BLOCK_ROWS, vectors.shape[1]), np.int8))
            part = vectors[row - known.size :][: _BLOCK_ROWS - start]
            self._blocks[block][start : start + len(part)] = part
            row += len(part)
        order = np.argsort(digests)
        places = np.searchsorted(known, digests[order])
        self._order = (
            np.insert(known, places, digests[order]),
            np.insert(rows, places, order + known.size),
        )

    def compare(self, query: Vector) -> Similarities:
        digests, rows = self._order
        distances = [
            np.asarray(
                numkong.cdist(
                    query[None], block[: digests.size - number * _BLOCK_ROWS], metric="angular"
                )
            )[0]
            for number, block in enumerate(self._blocks[: -(-digests.size // _BLOCK_ROWS)])
        ]
        return Similarities(
            digests, 1 - np.concatenate(distances)[rows] if distances else np.empty(0)
        )


class VectorCache:
    """Apart from the read model, so that a rebuild embeds nothing again. Damage empties it."""

    def __init__(self, folder: Path, model: str, names: Sequence[str]) -> None:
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


def prune(folder: Path, kept: Mapping[str, Digests]) -> None:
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
