"""The read model's own connection: its position in the log, catching up and rebuilding."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import apsw
import structlog

from recalld.log import disk, lines
from recalld.log.appender import Log
from recalld.log.lines import Line, Receipt
from recalld.log.segments import Cursor
from recalld.store import sql
from recalld.store.events import Catalog, Stamp

logger = structlog.get_logger()

FILE = "index.db"
# A larger file is not read whole at start; damage in it shows when a query meets it.
CHECKED_BYTES_MAX = 16 * 2**20
REPLAY_BYTES_PER_TRANSACTION = 8 * 2**20
# SQLite's write-ahead log is due for a checkpoint at the first, and gets one unasked at the second.
_WAL_PAGES_DUE = 1000
_WAL_PAGES_MAX = 8000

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


class ReadModel:
    db: apsw.Connection

    def __init__(
        self,
        path: Path,
        catalog: Catalog,
        log: Log,
        working: Callable[[], None] = lambda: None,
        *,
        empty: bool = False,
    ) -> None:
        """Open the model and bring it up to the log. `working` is called during long replays."""
        self.path = path
        self._catalog = catalog
        self._log = log
        self._working = working
        self.wants_checkpoint = False
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if empty:
            self._create()
            return
        sql.remove(draft_of(path))
        if reason := self._open():
            if log.seq:
                logger.info("rebuilding the read model", reason=reason, commits=log.seq)
            self._create()
        self.catch_up()

    def rebuild(self) -> None:
        self.db.close()
        self._create()
        self._replay()

    def catch_up(self) -> None:
        try:
            self._replay()
        except _Purged:
            logger.info("rebuilding the read model", reason="a purge was interrupted")
            self.rebuild()
        except (*sql.DAMAGE, apsw.SQLError, apsw.ConstraintError):
            logger.warning("rebuilding the read model", reason="replay met damage")
            self.rebuild()

    def adopt(self, draft: Path) -> None:
        """Take a closed draft for the model. No reader may be open."""
        self.db.close()
        sql.remove(self.path)
        disk.rename(draft, self.path)
        disk.sync_folder(self.path.parent)
        self._connect()

    def take(self, commits: Iterable[Line]) -> None:
        """Apply the commits that follow the model's position."""
        size, line = 0, None
        try:
            for line in commits:
                if not self.db.in_transaction:
                    self._working()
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

    def checkpoint(self) -> None:
        """One that fails, as on a full disk, loses nothing, and the next commit asks again."""
        self.wants_checkpoint = False
        with suppress(apsw.Error):
            self.db.wal_checkpoint()

    def _connect(self) -> None:
        self.db = sql.connect(self.path)
        self.db.set_wal_hook(self._committed)

    def _committed(self, _db: apsw.Connection, _name: str, wal_pages: int) -> int:
        self.wants_checkpoint = wal_pages >= _WAL_PAGES_DUE
        if wal_pages >= _WAL_PAGES_MAX:
            self.checkpoint()
        return apsw.SQLITE_OK

    def _open(self) -> str | None:
        """Open the existing file, or say why it cannot serve."""
        if not self.path.exists():
            return "it is missing"
        try:
            self._connect()
        except apsw.Error:
            return "it is damaged"
        try:
            reason = self._mismatch()
        except (apsw.Error, TypeError, UnicodeDecodeError):
            reason = "it is damaged"
        if reason:
            self.db.close()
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
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        sql.remove(self.path)
        self._connect()
        with self.db:
            self.db.execute(_SCHEMA + self._catalog.schema)
            self.db.execute("INSERT INTO position VALUES (?, 0, '')", (self._catalog.fingerprint,))

    def _replay(self) -> None:
        position = self.db.execute("SELECT seq FROM position").get

        def commits() -> Iterator[Line]:
            for line in Cursor(self._log.folder, position).read(self._log.seq):
                if line.swap and position:
                    raise _Purged
                yield line

        self.take(commits())
