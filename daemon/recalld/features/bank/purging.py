"""A purge cannot wait for a bank. It leaves the erasure in the outbox, and says so."""

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Projection, Stamp
from recalld.features.bank import sharing, tables
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.sessions.erasable import ALTERED_SESSIONS, SESSIONS
from recalld.features.tombstones.tombstones import Erased


def _items(erasure: Erasure) -> list[str]:
    return [
        *map(sharing.memory_item, (*erasure[MEMORIES], *erasure[ALTERED_MEMORIES])),
        *map(sharing.session_item, (*erasure[SESSIONS], *erasure[ALTERED_SESSIONS])),
    ]


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    """What an earlier purge left outstanding counts too: it may be the same text."""
    holders = db.execute(
        """
        SELECT address, connected, count(*) FROM bank_items JOIN banks ON num = bank
        WHERE held AND (purged > settled OR item IN (SELECT value FROM json_each(?)))
        GROUP BY num
        """,
        (sql.as_json(_items(erasure)),),
    )
    for address, connected, count in holders:
        then = (
            "Erasure there is outstanding until `recall bank sync` succeeds."
            if connected
            else "It is not in use, and is asked to erase only once it is configured again."
        )
        copies = "1 document" if count == 1 else f"{count:,} documents"
        erasure.unreachable.append(f"The bank {address} holds purged text in {copies}. {then}")


def _erased(db: apsw.Connection, event: Erased, stamp: Stamp) -> None:
    items = sorted(_items(event.erasure()))
    tables.touch(db, stamp, items)
    db.executemany(
        "UPDATE bank_items SET purged = ? WHERE item = ? AND held",
        [(stamp.seq, item) for item in items],
    )


PROJECTION = Projection("", {Erased: _erased})
