"""The steps that every way of recording a session shares, each within one transaction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from recalld.core.config import Settings
from recalld.core.store.erasure import restores
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import register
from recalld.features.retention import exclusions, retention_terms
from recalld.features.retention.events import Withheld
from recalld.features.retention.retention_terms import RetentionTerms
from recalld.features.sessions import placement, queries
from recalld.features.sessions.commands import save
from recalld.features.sessions.events import UNKNOWN_HARNESS, Described, Flushed, Placed
from recalld.features.sessions.placement import Arrival
from recalld.features.sessions.queries import Session
from recalld_protocol import overrides, sessions
from recalld_protocol.errors import Refusal


@dataclass(frozen=True)
class AppendOutcome:
    """`unstored` are the arrivals that retention kept off the disk."""

    placed: Sequence[Placed] = ()
    unstored: Sequence[Arrival] = ()

    def __add__(self, later: "AppendOutcome") -> "AppendOutcome":
        return AppendOutcome([*self.placed, *later.placed], [*self.unstored, *later.unstored])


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
        moved = about.machine or (about.root, about.main) != (place.root, place.main)
        if about.folder in (None, place.project) and moved:
            about = callers.located(about, folder, place)
        about = retention_terms.working_in(tx.db, about, folder)
    if is_away(about):
        # That is another repository's branch.
        about = replace(about, branch=before.branch)
    if not stored or about != before:
        # Recording goes on while the project is in doubt. Only the flush waits.
        with suppress(Refusal):
            about = callers.settle(tx.db, settings, about)[0]
    return save(tx, stored, about)


def is_away(about: Described) -> bool:
    return bool(about.visiting and about.visiting.project != about.folder)


def append(
    tx: Transaction,
    terms: RetentionTerms,
    session: Session,
    arrivals: Sequence[Arrival],
    *,
    live: bool,
) -> AppendOutcome:
    """Store what retention allows. `live` entries are being said now; others were asked for."""
    paused_now = live and terms.pause_at(tx.now)
    if paused_now or not terms.retained:
        # A session that is first met in a pause may bring a long past, which a backfill can store.
        _withhold(tx, session, arrivals, final=bool(paused_now and session.size))
        return AppendOutcome(unstored=arrivals)
    if live and not terms.settings.automatic:
        return AppendOutcome(unstored=arrivals)
    unstored = [each for each in arrivals if each.content and terms.pause_at(each.content.at)]
    _withhold(tx, session, unstored, final=True)
    if exclusions.any_withheld(tx.db):
        keyed = [(each, placement.all_keys_of(session.about, each)) for each in arrivals]
        withheld = exclusions.withheld(tx.db, (key for _, keys in keyed for key in keys))
        unstored = [each for each, keys in keyed if keys & withheld]
        arrivals = [each for each, keys in keyed if not keys & withheld]
    event = placement.place(session.about, queries.StoredTree(tx.db, session), arrivals)
    if event:
        tx.emit(event)
    return AppendOutcome(event.entries if event else (), unstored)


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
            terms = retention_terms.terms(tx.db, settings, session.about)
            if not pending and terms.policy == session.policy:
                continue
            about, _ = callers.settle(tx.db, settings, session.about)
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
    keys = (key for each in arrivals if (key := placement.key_of(session.about, each)))
    if new := exclusions.neither_stored_nor_withheld(tx.db, session, dict.fromkeys(keys)):
        tx.emit(Withheld(session=session.about.session, keys=new, final=final))
