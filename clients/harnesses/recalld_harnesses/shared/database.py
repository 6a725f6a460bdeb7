"""Sessions that a harness keeps in one SQLite database."""

from abc import abstractmethod
from typing import ClassVar

import apsw
import msgspec

from recalld_harnesses.shared import sqlite, stores
from recalld_harnesses.shared.rewritten import Document, Rewritten


class Database(Rewritten):
    # All that is ever read.
    tables: ClassVar[tuple[str, ...]]
    # The database is told from any other by one of these tables, with at least these columns.
    signatures: ClassVar[dict[str, set[str]]]

    @abstractmethod
    def keys(self, db: apsw.Connection) -> list[str]:
        """Of its sessions, parents first."""

    @abstractmethod
    def fill(self, document: Document, db: apsw.Connection, key: str) -> None:
        """Leaves it empty if the session has been deleted."""

    def is_store(self, file: str) -> bool:
        def matches(db: apsw.Connection) -> bool:
            return any(each <= sqlite.columns(db, name) for name, each in self.signatures.items())

        return sqlite.is_database(file) and sqlite.read(file, (), matches)

    def sessions(self, file: str) -> list[str]:
        return sqlite.read(file, self.tables, lambda db: msgspec.convert(self.keys(db), list[str]))

    def load(self, path: str) -> Document:
        file, key = stores.split(path)

        def query(db: apsw.Connection) -> Document:
            self.fill(document := Document(path), db, key or "")
            return document

        return sqlite.read(file, self.tables, query)
