"""The read model's own connection: its position in the log, catching up and rebuilding."""

import errno
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw
import structlog

from recalld.core.log import disk, lines
from recalld.core.log.appender import Log
from recalld.core.log.lines import Line, Receipt
from recalld.core.log.ownership import identity_of, status_of
from recalld.core.log.segments import Cursor
from recalld.core.store import replay, sql
from recalld.core.store.events import Catalog, Stamp

logger = structlog.get_logger()

FILE = "index.db"
# A larger file is not read whole at start; damage in it shows when a query meets it.
CHECKED_BYTES_MAX = 16 * 2**20
REPLAY_BYTES_PER_TRANSACTION = 8 * 2**20
# SQLite's write-ahead log is due for a checkpoint at the first, and gets one unasked at the second.
_WAL_PAGES_DUE = 1000
_WAL_PAGES_MAX = 8000
_USER_VERSION_MAX = 2**31 - 1

_SCHEMA = """
CREATE TABLE position (fingerprint TEXT NOT NULL, seq INTEGER NOT NULL, mark TEXT NOT NULL);
CREATE TABLE receipts (
    id BLOB PRIMARY KEY, fingerprint TEXT NOT NULL, outcome BLOB NOT NULL
) WITHOUT ROWID;
"""


class _Purged(Exception):
    """The rows so far come from commits that a purge has since rewritten."""


def draft_of(path: Path) -> Path:
    return path.with_suffix(".next.db")


def remove_drafts(path: Path) -> None:
    """With the copies that a draft is made from."""
    for each in path.parent.glob(f"{draft_of(path).stem}.*"):
        each.unlink(missing_ok=True)


def position_of(path: Path) -> int:
    """The last commit that a closed read model took, or 0 if it cannot be read."""
    with suppress(apsw.Error), closing(sql.connect(path, create=False)) as db:
        return db.execute("SELECT max(CAST(seq AS INTEGER)) FROM position").get or 0
    return 0


def is_disk_full(error: BaseException) -> bool:
    """SQLite reports a full disk as an I/O error when its shared-memory file cannot grow."""
    return (
        isinstance(error, apsw.FullError)
        or getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHMSIZE
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    )


class ReadModel:
    def __init__(self, path: Path, catalog: Catalog, log: Log, *, empty: bool = False) -> None:
        """Unless it begins `empty`, `catch_up` opens it."""
        self.path = path
        self._catalog = catalog
        self._log = log
        self.wants_checkpoint = False
        # A stand-in without tables, for as long as no file is open.
        self.db = apsw.Connection("")
        # The files as we left them. Only a checkpoint writes to the main one.
        self._version: object = None
        self._checkpointing = threading.Lock()
        if empty:
            self._create()

    @property
    def is_open(self) -> bool:
        return self._version is not None

    def was_replaced(self) -> bool:
        """Whether another program has removed, replaced or overwritten its files."""
        if self._version in (None, self._version_on_disk()):
            return False
        if not self._checkpointing.acquire(blocking=False):
            return False
        try:
            return self._version != self._version_on_disk()
        finally:
            self._checkpointing.release()

    def rebuild(self, source: replay.Source = replay.commits) -> None:
        self._create()
        self._replay(source)

    def catch_up(self, source: replay.Source = replay.commits) -> None:
        if not self.is_open and (reason := self._open()):
            if self._log.seq:
                logger.info("rebuilding the read model", reason=reason, commits=self._log.seq)
            self._create()
        try:
            self._replay(source)
        except _Purged:
            logger.info("rebuilding the read model", reason="a purge was interrupted")
            self.rebuild(source)
        except (*sql.DAMAGE, apsw.SQLError, apsw.ConstraintError):
            logger.warning("rebuilding the read model", reason="replay met damage")
            self.rebuild(source)

    def adopt(self, draft: Path) -> None:
        """Take a closed draft for the model. No reader may be open."""
        self._close()
        sql.remove(self.path)
        disk.rename(draft, self.path)
        disk.sync_folder(self.path.parent)
        self._connect()
        self._opened()

    def snapshot(self) -> apsw.Connection:
        """A connection that sees the model as it is now, until it is closed."""
        db = sql.connect(self.path, create=False)
        db.execute("BEGIN; SELECT seq FROM position").fetchall()
        return db

    def take(self, commits: Iterable[Line]) -> None:
        """Apply the commits that follow the model's position."""
        size, line = 0, None
        try:
            for line in commits:
                if not self.db.in_transaction:
                    self.db.execute("BEGIN IMMEDIATE")
                for data in map(self._log.blobs.fetch, line.events):
                    event = self._catalog.decode_stored(data)
                    self._catalog.apply(self.db, event, Stamp(line.seq, line.at))
                    size += len(data)
                self.keep_receipt(line.request)
                if size > REPLAY_BYTES_PER_TRANSACTION:
                    self.commit(line)
                    size = 0
            if line and self.db.in_transaction:
                self.commit(line)
        finally:
            self.roll_back()

    def receipt(self, request: str) -> tuple[str, bytes] | None:
        query = "SELECT fingerprint, outcome FROM receipts WHERE id = ?"
        found: tuple[str, bytes] | None = self.db.execute(query, (bytes.fromhex(request),)).get
        return found

    def keep_receipt(self, receipt: Receipt | None) -> None:
        if receipt:
            row = (bytes.fromhex(receipt.id), receipt.fingerprint, bytes(receipt.outcome))
            self.db.execute("INSERT INTO receipts VALUES (?, ?, ?)", row)

    def commit(self, last: Line) -> None:
        """End the open transaction, which has applied everything through `last`."""
        self.db.execute(
            "UPDATE position SET seq = ?, mark = ?; COMMIT", (last.seq, lines.mark(last))
        )

    def roll_back(self) -> None:
        if self.db.in_transaction:
            self.db.execute("ROLLBACK")

    def checkpoint(self, db: apsw.Connection) -> None:
        """One that fails, as on a full disk, loses nothing, and the next commit asks again."""
        self.wants_checkpoint = False
        with self._checkpointing:
            if self._version == self._version_on_disk():
                with suppress(apsw.Error):
                    db.wal_checkpoint()
                self._version = self._version_on_disk()

    def _version_on_disk(self) -> object:
        main = status_of(self.path)
        journal = identity_of(f"{self.path}-wal")
        return (main and (main.st_dev, main.st_ino, main.st_mtime_ns), journal)

    def _opened(self) -> None:
        # SQLite opens its write-ahead log at the first read.
        self.db.pragma("schema_version")
        self._version = self._version_on_disk()

    def _close(self) -> None:
        with self._checkpointing:
            self._version = None
        self.db.close()
        self.db = apsw.Connection("")

    def _connect(self) -> None:
        self.db = sql.connect(self.path)
        self.db.set_wal_hook(self._committed)

    def _committed(self, _db: apsw.Connection, _name: str, wal_pages: int) -> int:
        self.wants_checkpoint = wal_pages >= _WAL_PAGES_DUE
        if wal_pages >= _WAL_PAGES_MAX:
            self.checkpoint(self.db)
        return apsw.SQLITE_OK

    def _open(self) -> str | None:
        """Open the existing file, or say why it cannot serve."""
        remove_drafts(self.path)
        if not self.path.exists():
            return "it is missing"
        try:
            self._connect()
            if not (reason := self._mismatch()):
                self._opened()
        except (apsw.Error, TypeError, UnicodeDecodeError) as error:
            self._close()
            if is_disk_full(error):
                raise
            return "it is damaged"
        return reason

    def _mismatch(self) -> str | None:
        fingerprint, seq, mark = self.db.execute("SELECT * FROM position").get
        if fingerprint != self._catalog.fingerprint:
            return "its schema is another"
        if self.path.stat().st_size <= CHECKED_BYTES_MAX and self.db.pragma("quick_check") != "ok":
            return "it is damaged"
        if seq > self._log.seq:
            return "it is ahead of the log"
        if seq and lines.mark(next(Cursor(self._log.folder, seq - 1).read(seq))) != mark:
            return "it belongs to another log"
        return None

    def _create(self) -> None:
        self._close()
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        sql.remove(self.path)
        self._connect()
        with self.db:
            self.db.execute(_SCHEMA + self._catalog.schema)
            self.db.execute("INSERT INTO position VALUES (?, 0, '')", (self._catalog.fingerprint,))
            # The purges up to here are older than any row, so an interrupted replay may pass them.
            self.db.pragma("user_version", min(self._log.seq, _USER_VERSION_MAX))
        self._opened()

    def _replay(self, source: replay.Source) -> None:
        position = self.db.execute("SELECT seq FROM position").get
        made_at = self.db.pragma("user_version")

        def commits() -> Iterator[Line]:
            for line in source(self._log, position):
                if line.swap and position and line.seq > made_at:
                    raise _Purged
                yield line

        self.take(commits())
