"""Committing a batch of commands: decide, project, log, sync, and only then commit SQLite.

Everything here is synchronous and runs on one thread at a time.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import apsw
import msgspec
import structlog

from recalld.core.host.causes import cause_of
from recalld.core.log import lines
from recalld.core.log.appender import SEGMENT_BYTES, Log
from recalld.core.log.errors import Damaged
from recalld.core.log.lines import Line, Receipt
from recalld.core.log.ownership import Owned
from recalld.core.store import replay, sql
from recalld.core.store.events import Catalog, Event, Stamp
from recalld.core.store.model import FILE, ReadModel, is_disk_full
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths

logger = structlog.get_logger()

_OUT_OF_ROOM = (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError, OSError)


class Transaction:
    """What a command sees: the state so far, its own commit's number and time, and `emit`."""

    def __init__(self, db: apsw.Connection, catalog: Catalog, stamp: Stamp) -> None:
        self.db = db
        self.seq = stamp.seq
        self.now = stamp.at
        self.events: list[Event] = []
        self.encoded: list[msgspec.Raw] = []
        self._catalog = catalog
        self._stamp = stamp

    def emit(self, *events: Event) -> None:
        for event in events:
            # Projecting the decoded copy proves it readable, and makes live state equal replay.
            data = msgspec.Raw(msgspec.json.encode(event))
            decoded = self._catalog.decode(data)
            self.encoded.append(data)
            self.events.append(decoded)
            self._catalog.apply(self.db, decoded, self._stamp)


class Repeatable(msgspec.Struct, frozen=True):
    """The hashes of a request's id and content, and the type of its outcome."""

    id: str
    fingerprint: str
    outcome: Any


@dataclass(eq=False)
class Command:
    """`decide` may run more than once, so it changes nothing but through `emit`.

    Its outcome may be logged and holds no text. `present` makes the reply from it.
    """

    decide: Callable[[Transaction], Any]
    actor: str = "daemon"
    request: Repeatable | None = None
    present: Callable[[apsw.Connection, Any], Any] | None = None
    reply: Any = None
    error: Exception | None = None
    events: list[Event] = field(default_factory=list)


class Writer:
    def __init__(
        self,
        paths: Paths,
        catalog: Catalog,
        lock: Owned | None = None,
        *,
        source: replay.Source = replay.commits,
        segment_bytes: int = SEGMENT_BYTES,
    ) -> None:
        self.log = Log(paths, lock, segment_bytes=segment_bytes)
        self.model = ReadModel(Path(paths.derived, FILE), catalog, self.log)
        self.catalog = catalog
        # The log has commits that SQLite has yet to take.
        self.behind = True
        # `source` has refused the first replay as too long.
        self.postponed = False
        self.rebuilds = 0
        self.failure: str | None = None
        try:
            self.catch_up(source)
        except replay.TooLong:
            self.postponed = True
        except BaseException as error:
            if not is_disk_full(error):
                self.close(seal=False)
                raise
            logger.warning("the disk is too full for the read model")

    def commit(self, commands: Sequence[Command]) -> None:
        """Leave a reply or an error in each command. Raises only if the daemon must stop."""
        try:
            self.catch_up()
            batch = self._stage_with_repair(commands)
            if batch:
                self.log.append(batch)
                self.failure = None
            else:
                # A repeated request is acknowledged from commits that must still be there.
                self.log.check()
        except (*_OUT_OF_ROOM, *sql.DAMAGE) as error:
            self.model.roll_back()
            refusal = self._out_of_room(error)
            for command in commands:
                command.error, command.events = refusal, []
            return
        if batch:
            self._publish(batch[-1])
        else:
            self.model.roll_back()

    def earlier_outcome(self, request: Repeatable) -> Any:
        """None if the request is new."""
        if not (earlier := self.model.receipt(request.id)):
            return None
        if earlier[0] in (request.fingerprint, lines.ANY_FINGERPRINT):
            with suppress(msgspec.ValidationError):
                return msgspec.json.decode(earlier[1], type=request.outcome)
        raise Refusal(
            "request_reused",
            "This request_id was used for a different request.",
            "Give each new write a new request_id.",
        )

    def catch_up(self, source: replay.Source = replay.commits) -> None:
        if self.model.was_replaced():
            self.rebuild("another program changed its files")
        elif self.behind:
            self.log.check()
            self.model.catch_up(source)
            self.behind = False

    def rebuild(self, reason: str = "a query met damage") -> None:
        # It removes files, which must not be another daemon's.
        self.log.check()
        logger.warning("rebuilding the read model", reason=reason)
        self.behind = True
        self.rebuilds += 1
        self.model.rebuild()
        self.behind = False

    def close(self, *, seal: bool) -> None:
        try:
            if seal and (line := self.log.seal()) and not self.behind:
                self.model.db.execute("BEGIN IMMEDIATE")
                self.model.commit(line)
        except _OUT_OF_ROOM as error:
            logger.warning("stopping without a seal", cause=cause_of(error))
        finally:
            self.model.db.close()
            self.log.close()

    def _stage_with_repair(self, commands: Sequence[Command]) -> list[Line]:
        try:
            return self._stage(commands)
        except sql.DAMAGE:
            self.rebuild()
            return self._stage(commands)

    def _stage(self, commands: Sequence[Command]) -> list[Line]:
        """Apply the commands in one open transaction.

        Savepoints would make FTS5 write a segment for each command. So the rare command that
        fails after it changed rows costs a fresh start without it.
        """
        self.model.db.execute("BEGIN IMMEDIATE")
        batch: list[Line] = []
        for command in commands:
            command.reply, command.error, command.events = None, None, []
            stamp = Stamp(self.log.seq + len(batch) + 1, datetime.now(UTC))
            transaction = Transaction(self.model.db, self.catalog, stamp)
            changes = self.model.db.total_changes()
            try:
                if line := self._run(command, transaction):
                    batch.append(line)
            except (apsw.FullError, apsw.IOError, *sql.DAMAGE):
                raise
            except Exception as error:
                command.error = error
                if transaction.events or changes != self.model.db.total_changes():
                    self.model.roll_back()
                    return self._stage([other for other in commands if other is not command])
        return batch

    def _run(self, command: Command, transaction: Transaction) -> Line | None:
        request, receipt = command.request, None
        if request and self.model.receipt(request.id):
            outcome = self.earlier_outcome(request)
        else:
            outcome = command.decide(transaction)
            if request:
                encoded = msgspec.Raw(msgspec.json.encode(outcome))
                receipt = Receipt(request.id, request.fingerprint, encoded)
        self.model.keep_receipt(receipt)
        command.reply = command.present(transaction.db, outcome) if command.present else outcome
        command.events = transaction.events
        if not transaction.events and not receipt:
            return None
        return Line(
            v=lines.FORMAT,
            seq=transaction.seq,
            batch=self.log.seq + 1,
            epoch=self.log.epoch,
            at=transaction.now,
            actor=command.actor,
            request=receipt,
            events=transaction.encoded,
        )

    def _publish(self, last: Line) -> None:
        """The commands have happened. Whatever SQLite does now, none is reported as refused."""
        try:
            self.model.commit(last)
        except apsw.Error as error:
            logger.warning("the read model fell behind the log", cause=cause_of(error))
            self.model.roll_back()
            self.behind = True

    def _out_of_room(self, error: Exception) -> Refusal:
        self.failure = _cause(error)
        logger.error("a write was refused", cause=self.failure)
        return storage_refusal(error)


def storage_refusal(error: Exception) -> Refusal:
    return Refusal(
        "storage",
        f"The store cannot be written: {_cause(error)}.",
        "Free space on the store's disk, or make it writable, and try again.",
    )


def _cause(error: Exception) -> str:
    return "the disk is full" if is_disk_full(error) else cause_of(error)


def damage_refusal(damage: Damaged) -> Refusal:
    return Refusal(
        "storage",
        f"{damage.path} is damaged at byte {damage.offset}: {damage.cause}.",
        "`recalld verify` lists all damage, and `recalld recover` salvages the rest.",
    )
