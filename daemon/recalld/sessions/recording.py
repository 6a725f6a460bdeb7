"""The steps that every way of recording a session shares, each within one transaction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from recalld.config import Settings
from recalld.projects.folders import Folder
from recalld.projects.methods import register
from recalld.sessions import context, keeping, queries, rules, withholding
from recalld.sessions.events import (
    UNKNOWN_HARNESS,
    Described,
    Flushed,
    Placed,
    Withheld,
)
from recalld.sessions.keeping import Terms
from recalld.sessions.queries import Session
from recalld.sessions.rules import Arrival
from recalld.store.doom import restores
from recalld.store.writer import Transaction
from recalld_protocol import overrides, sessions
from recalld_protocol.errors import Refusal


@dataclass(frozen=True)
class Outcome:
    """`unstored` are the arrivals that retention kept off the disk."""

    placed: Sequence[Placed] = ()
    unstored: Sequence[Arrival] = ()

    def __add__(self, later: "Outcome") -> "Outcome":
        return Outcome([*self.placed, *later.placed], [*self.unstored, *later.unstored])


def describe(
    tx: Transaction, settings: Settings, session: str, folder: Folder | None = None, **known: Any
) -> Session:
    """Start a session or add to what is known of it. It keeps its first harness and project."""
    stored = queries.find(tx.db, session)
    before = about = stored.about if stored else Described(session=session)
    if about.harness != UNKNOWN_HARNESS:
        known.pop("harness", None)
    if restores(about.branch, known.get("branch")):
        del known["branch"]
    about = replace(about, **{name: value for name, value in known.items() if value is not None})
    if about.overrides.get(overrides.RETAIN) not in (None, before.overrides.get(overrides.RETAIN)):
        # A new launch's choice comes after what was chosen within the last one.
        about = replace(about, retained=None)
    if folder:
        place = register(tx, folder)
        moved = (about.root, about.main) != (place.root, place.main)
        if about.folder in (None, place.project) and moved:
            about = context.located(about, folder, place)
        about = keeping.working_in(tx.db, about, folder)
    if not stored or about != before:
        # Recording goes on while the project is in doubt. Only the flush waits.
        with suppress(Refusal):
            about = context.settle(tx.db, settings, about)[0]
    return save(tx, stored, about)


def save(tx: Transaction, stored: Session | None, about: Described) -> Session:
    if stored and about == stored.about:
        return stored
    tx.emit(about)
    return queries.require(tx.db, about.session)


def append(
    tx: Transaction, terms: Terms, session: Session, arrivals: Sequence[Arrival], *, live: bool
) -> Outcome:
    """Store what retention allows. `live` entries are being said now; others were asked for."""
    paused_now = live and terms.pause_at(tx.now)
    if paused_now or not terms.retained:
        # A session that is first met in a pause may bring a long past, which a backfill can store.
        _withhold(tx, session, arrivals, final=bool(paused_now and session.size))
        return Outcome(unstored=arrivals)
    if live and not terms.settings.automatic:
        return Outcome(unstored=arrivals)
    unstored = [each for each in arrivals if each.content and terms.pause_at(each.content.at)]
    _withhold(tx, session, unstored, final=True)
    if withholding.any_withheld(tx.db):
        keyed = [(each, rules.all_keys_of(session.about, each)) for each in arrivals]
        withheld = withholding.withheld(tx.db, (key for _, keys in keyed for key in keys))
        unstored = [each for each, keys in keyed if keys & withheld]
        arrivals = [each for each, keys in keyed if not keys & withheld]
    event = rules.place(session.about, queries.StoredTree(tx.db, session), arrivals)
    if event:
        tx.emit(event)
    return Outcome(event.entries if event else (), unstored)


def flush(
    tx: Transaction,
    settings: Settings,
    chosen: Sequence[Session],
    trigger: str,
    *,
    again: bool = False,
) -> sessions.Flushed:
    """A flush is one event, so it is never half done. Its policy covers the whole session."""
    flushed, entries, blocked = 0, 0, []
    for session in chosen:
        pending = session.size - session.flushed
        if not pending and not (again and session.size):
            continue
        try:
            terms = keeping.terms(tx.db, settings, session.about)
            if not pending and terms.policy == session.policy:
                continue
            about, _ = context.settle(tx.db, settings, session.about)
            if pending:
                terms.check_flush()
        except Refusal as refusal:
            blocked.append(f"{refusal.message} {refusal.hint}")
            continue
        save(tx, session, about)
        _, through, _ = queries.at_position(tx.db, session, session.size)
        tx.emit(
            Flushed(session=about.session, through=through, trigger=trigger, policy=terms.policy)
        )
        flushed, entries = flushed + 1, entries + (pending or session.size)
    return sessions.Flushed(flushed, entries, tuple(dict.fromkeys(blocked)))


def _withhold(
    tx: Transaction, session: Session, arrivals: Sequence[Arrival], *, final: bool
) -> None:
    """Log their identities, so that neither an import nor a fork's copy brings them in later."""
    keys = (key for each in arrivals if (key := rules.key_of(session.about, each)))
    if new := withholding.neither_stored_nor_withheld(tx.db, session, dict.fromkeys(keys)):
        tx.emit(Withheld(session=session.about.session, keys=new, final=final))
