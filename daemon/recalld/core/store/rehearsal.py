"""Finding out on a reader whether a command has anything to log, without waiting for the writer."""

from collections.abc import Callable
from datetime import UTC, datetime

import apsw

from recalld.core.store.events import Event
from recalld.core.store.writer import Transaction


class _Emitted(Exception):
    pass


class _Rehearsal(Transaction):
    def __init__(self, db: apsw.Connection) -> None:
        self.db, self.seq, self.now = db, 0, datetime.now(UTC)

    def emit(self, *events: Event) -> None:
        if events:
            raise _Emitted


def needs_writer(db: apsw.Connection, decide: Callable[[Transaction], object]) -> bool:
    """Runs `decide` up to its first event. If it has none, it has run to its end."""
    try:
        decide(_Rehearsal(db))
    except _Emitted:
        return True
    return False
