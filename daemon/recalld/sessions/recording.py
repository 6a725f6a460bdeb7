"""The steps that every way of recording a session shares, each within one transaction."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from recalld.config import Settings
from recalld.projects.folders import Folder
from recalld.projects.methods import register
from recalld.sessions import context, queries, rules
from recalld.sessions.events import UNKNOWN_HARNESS, Appended, Described, Flushed
from recalld.sessions.queries import Session
from recalld.store.writer import Transaction
from recalld_protocol import sessions
from recalld_protocol.errors import Refusal


def describe(
    tx: Transaction, settings: Settings, session: str, folder: Folder | None = None, **known: Any
) -> Session:
    """Start a session or add to what is known of it. It keeps its first harness and project."""
    stored = queries.find(tx.db, session)
    about = stored.about if stored else Described(session=session)
    if about.harness != UNKNOWN_HARNESS:
        known.pop("harness", None)
    about = replace(about, **{name: value for name, value in known.items() if value is not None})
    if folder:
        place = register(tx, folder)
        if about.folder in (None, place.project) and (about.root, about.main) != (
            place.root,
            place.main,
        ):
            about = context.located(about, folder, place)
    # Recording goes on while the project is in doubt. Only the flush waits.
    with suppress(Refusal):
        about = (
            context.settle(tx.db, settings, about)[0]
            if not stored or about != stored.about
            else about
        )
    return save(tx, stored, about)


def save(tx: Transaction, stored: Session | None, about: Described) -> Session:
    if stored and about == stored.about:
        return stored
    tx.emit(about)
    return queries.require(tx.db, about.session)


def append(tx: Transaction, session: Session, arrivals: Sequence[rules.Arrival]) -> Appended:
    event = rules.place(session.about, queries.StoredTree(tx.db, session), arrivals)
    if event:
        tx.emit(event)
    return event or Appended(session=session.about.session)


def flush(
    tx: Transaction, settings: Settings, chosen: Sequence[Session], trigger: str
) -> sessions.Flushed:
    """A flush is one event, so it is never half done."""
    flushed, entries, blocked = 0, 0, []
    for session in chosen:
        if session.flushed == session.size:
            continue
        try:
            about, _ = context.settle(tx.db, settings, session.about)
        except Refusal as refusal:
            blocked.append(f"{refusal.message} {refusal.hint}")
            continue
        save(tx, session, about)
        _, through, _ = queries.at_position(tx.db, session, session.size)
        tx.emit(Flushed(session=about.session, through=through, trigger=trigger))
        flushed, entries = flushed + 1, entries + session.size - session.flushed
    return sessions.Flushed(flushed, entries, tuple(blocked))
