"""One worktree's index, in a file of its own. It holds words and line numbers, but no text."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import apsw

from recalld.core.store import sql
from recalld.core.store.text_index import Piece, TextIndex
from recalld.features.codebase.chunks import Chunk
from recalld.features.codebase.files import File

BODIES = TextIndex("body")
NAMES = TextIndex("name")
# What using a file raises if it is damaged, emptied or gone.
UNUSABLE = (*sql.DAMAGE, apsw.CantOpenError, apsw.SQLError)

# Raise it when the same file would give other chunks or words.
_VERSION = 1
_SCHEMA = f"""
CREATE TABLE about (project TEXT NOT NULL, root TEXT NOT NULL, recipe TEXT NOT NULL);
CREATE TABLE files (
    num INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    stamp TEXT,
    content_hash TEXT -- NULL if it is not text.
);
CREATE INDEX files_by_name ON files (name);
CREATE TABLE chunks (
    num INTEGER PRIMARY KEY,
    file INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    symbol TEXT,
    declares TEXT COLLATE NOCASE
);
CREATE INDEX chunks_by_file ON chunks (file);
CREATE INDEX chunks_by_declared ON chunks (declares);
{BODIES.schema}
{NAMES.schema}
"""


class Dropped(Exception):
    """The index was deleted while it was being written."""


def recipe(redact_patterns: Sequence[str]) -> str:
    """An index that was made by another recipe is made anew."""
    return hashlib.sha256(sql.as_json([_VERSION, _SCHEMA, *redact_patterns]).encode()).hexdigest()


def owner_of(path: Path) -> tuple[str, str, str] | None:
    """The project, root and recipe of the index at `path`, if it can be read."""
    try:
        db = sql.connect(path, create=False)
        try:
            owner: tuple[str, str, str] | None = db.execute("SELECT * FROM about").get
        finally:
            db.close()
    except apsw.Error:
        return None
    return owner


class Index:
    """Any thread may use it. A reader never waits for the writer."""

    def __init__(self, path: Path, project: str, root: str, recipe: str) -> None:
        self.path = path
        self.project = project
        self.root = root
        self.recipe = recipe
        self._reading = threading.Lock()
        self._writing = threading.Lock()
        self._writer: apsw.Connection | None = None
        self._exists = path.exists()
        self._dropped = False

    @contextmanager
    def reading(self) -> Iterator[apsw.Connection | None]:
        """One snapshot, or None if nothing has been written."""
        with self._reading:
            if self._dropped or not self._exists:
                yield None
                return
            db = sql.connect(self.path, create=False)
            try:
                with db:
                    yield db
            finally:
                db.close()

    @contextmanager
    def writing(self) -> Iterator[apsw.Connection]:
        """One transaction. The connection stays open until `rest`."""
        with self._writing:
            if self._dropped:
                raise Dropped
            self.path.parent.mkdir(parents=True, exist_ok=True)
            db = self._writer = self._writer or sql.connect(self.path, create=not self._exists)
            with db:
                if not self._exists:
                    db.execute(_SCHEMA)
                    about = (self.project, self.root, self.recipe)
                    db.execute("INSERT INTO about VALUES (?, ?, ?)", about)
                yield db
            self._exists = True

    def rest(self) -> None:
        with self._writing:
            if self._writer:
                self._writer.close()
            self._writer = None

    def drop(self) -> None:
        """Returns when the files are gone. Nothing can write them again."""
        self._dropped = True
        self.rest()
        with self._reading:
            sql.remove(self.path)


def known(db: apsw.Connection) -> dict[str, tuple[str | None, str | None]]:
    """Each file's stamp and content hash."""
    rows = db.execute("SELECT path, stamp, content_hash FROM files")
    return {path: (stamp, content_hash) for path, stamp, content_hash in rows}


def restamp(db: apsw.Connection, file: File) -> None:
    db.execute("UPDATE files SET stamp = ? WHERE path = ?", (file.stamp, file.path))


def remove(db: apsw.Connection, path: str) -> None:
    file = db.execute("DELETE FROM files WHERE path = ? RETURNING num", (path,)).get
    gone = [
        num for (num,) in db.execute("DELETE FROM chunks WHERE file = ? RETURNING num", (file,))
    ]
    for index in (BODIES, NAMES):
        index.remove(db, gone)


def put(db: apsw.Connection, file: File, content_hash: str | None, chunks: Sequence[Chunk]) -> None:
    remove(db, file.path)
    name = file.path.rpartition("/")[2]
    row = (file.path, name, file.size, file.stamp, content_hash)
    num = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?) RETURNING num", row).get
    place = " ".join(file.path.split("/")[-2:]).rsplit(".", 1)[0]
    bodies, names = [], []
    for chunk in chunks:
        declared = chunk.symbol.rpartition(".")[2] if chunk.symbol and chunk.declares else None
        db.execute(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?)",
            (num, chunk.first, chunk.last, chunk.symbol, declared),
        )
        bodies.append((db.last_insert_rowid(), Piece(0, chunk.text)))
        names.append((db.last_insert_rowid(), Piece(0, f"{chunk.symbol or ''} {place}")))
    BODIES.add(db, bodies)
    NAMES.add(db, names)
