"""Changing a session within a transaction."""

from recalld.core.store.writer import Transaction
from recalld.features.sessions import queries
from recalld.features.sessions.events import Described
from recalld.features.sessions.queries import Session


def save(tx: Transaction, stored: Session | None, about: Described) -> Session:
    if stored and about == stored.about:
        return stored
    tx.emit(about)
    return queries.require(tx.db, about.session)
