"""Events, and the projections that turn them into rows."""

import functools
import hashlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Self

import apsw
import msgspec

from recalld.core.log import unknown
from recalld.core.log.errors import NewerFormat
from recalld.core.store.erasure import Erasure
from recalld_protocol.common import ID_FIELDS


class Event(msgspec.Struct, tag_field="type", kw_only=True, omit_defaults=True):
    """Each subclass has an explicit tag. A new field needs a default; none is ever removed."""

    # The fields, at any depth, that others refer to. A purge takes no text out of them.
    identities: ClassVar[frozenset[str]] = frozenset()
    # Its own fields that redaction leaves as they are, though a purge reaches them.
    unredacted: ClassVar[frozenset[str]] = frozenset()

    def erased(self, erasure: Erasure) -> Self | None:
        """What a purge leaves of it, or None. Each subclass must say, and the rest must replay.

        It may change only if one of its strings is an id in the erasure, or if the erasure lists
        its commit.
        """
        return self

    def without(self, erasure: Erasure) -> Self | None:
        left = self.erased(erasure)
        return erasure.text.scrub(left, ID_FIELDS | self.identities) if erasure.text else left


class Dated(Event, kw_only=True):
    """Its time is its commit's, unless it was imported from another store and has an `at`."""

    at: datetime | None = None


class Stamp(msgspec.Struct, frozen=True):
    """The commit that an event belongs to."""

    seq: int
    at: datetime


class Change(msgspec.Struct, frozen=True):
    """What a purge makes of one event in the log."""

    stamp: Stamp
    before: Event
    after: Event | None


Apply = Callable[[apsw.Connection, Any, Stamp], None]
Forget = Callable[[apsw.Connection, Erasure, Sequence[Change]], None]
Merge = Callable[[apsw.Connection, Any, set[str]], Event | None]
Export = Callable[[apsw.Connection], Iterable[Event]]
# Adds to an erasure what a feature holds of it, after the earlier features have.
Survey = Callable[[apsw.Connection, Erasure], None]
Mend = Callable[[apsw.Connection, Any], list[Event]]


class Misfit(Exception):
    """An event from elsewhere cannot join this store, or only `in_part`. The message says why."""

    # How a projection fails on an event that builds on something that is not there.
    SYMPTOMS = (apsw.ConstraintError, LookupError, TypeError, ValueError, OverflowError)

    def __init__(self, message: str, in_part: Event | None = None) -> None:
        super().__init__(message)
        self.in_part = in_part


class NeedsReplay(Exception):
    """Only a replay of the whole log can tell what a purge leaves of some rows. It says why."""


@dataclass(frozen=True, eq=False)
class Projection:
    """Some tables, and how events change them.

    Raise `revision` when rows change meaning but the SQL does not. Projections take an event in the
    order of their features, except that one goes before the projection that it `precedes`.

    A purge that changes one of its events replays the whole log, unless it has one of these two.
    `forget` leaves the rows that such a replay would, though they may be numbered with gaps.
    A `self_contained` one reads only its own tables, so its few events are replayed alone.

    The `early` appliers fill the early model, and may rely on no other events.
    """

    schema: str
    appliers: dict[type[Event], Apply]
    revision: int = 1
    precedes: "Projection | None" = None
    forget: Forget | None = None
    self_contained: bool = False
    early: dict[type[Event], Apply] = field(default_factory=dict)


@dataclass(frozen=True)
class Exchange:
    """How a feature's events travel between stores.

    An export holds the events that `merges` lists. Each function returns what of an imported
    event is new here, and may note in the set what that import has brought so far.
    For a type in `exports`, it holds the events that this makes from the tables, not the log's.
    `mends` return what can stand for an event when things that it builds on are lost.
    """

    merges: dict[type[Event], Merge] = field(default_factory=dict)
    exports: dict[type[Event], Export] = field(default_factory=dict)
    mends: dict[type[Event], Mend] = field(default_factory=dict)


class Catalog:
    """All that the features declare about a store's events, as one."""

    def __init__(
        self,
        declared: Iterable[Projection],
        surveys: Sequence[Survey] = (),
        exchanges: Sequence[Exchange] = (),
    ) -> None:
        projections: list[Projection] = []
        for each in declared:
            place = projections.index(each.precedes) if each.precedes else len(projections)
            projections.insert(place, each)
        self.projections = projections
        self.schema = "".join(projection.schema for projection in projections)
        revisions = [projection.revision for projection in projections]
        self.fingerprint = hashlib.sha256(f"{self.schema}{revisions}".encode()).hexdigest()
        self._appliers: dict[type[Event], list[Apply]] = {}
        for projection in projections:
            for kind, apply in projection.appliers.items():
                self._appliers.setdefault(kind, []).append(apply)
        self.kinds = list(self._appliers)
        self._surveys = surveys
        self._merges = {kind: merge for each in exchanges for kind, merge in each.merges.items()}
        self._exports = {kind: make for each in exchanges for kind, make in each.exports.items()}
        self._mends = {kind: mend for each in exchanges for kind, mend in each.mends.items()}
        self._decoder = msgspec.json.Decoder(
            functools.reduce(operator.or_, list[Any](self._appliers))
        )

    def decode(self, data: msgspec.Raw | bytes) -> Event:
        event: Event = self._decoder.decode(data)
        return event

    def decode_stored(self, data: msgspec.Raw) -> Event:
        """Every event was decoded before it was logged, so only a newer one can fail here."""
        try:
            return self.decode(data)
        except msgspec.ValidationError as error:
            raise NewerFormat(f"an unknown event: {error}") from error

    def decode_whole(self, data: msgspec.Raw) -> Event:
        """A stored event that is to be written again, so with the fields that are unknown here."""
        return unknown.attached(self.decode_stored(data), data)

    def apply(self, db: apsw.Connection, event: Event, stamp: Stamp) -> None:
        for apply in self._appliers[type(event)]:
            apply(db, event, stamp)

    def survey(self, db: apsw.Connection, erasure: Erasure) -> Erasure:
        for survey in self._surveys:
            survey(db, erasure)
        return erasure

    def travels(self, event: Event) -> bool:
        return unknown.known_type(event) in self._merges

    def travels_as_logged(self, event: Event) -> bool:
        return self.travels(event) and unknown.known_type(event) not in self._exports

    def exports(self, db: apsw.Connection) -> list[Event]:
        return [event for make in self._exports.values() for event in make(db)]

    def merge(self, db: apsw.Connection, event: Event, brought: set[str]) -> Event | None:
        new = self._merges[unknown.known_type(event)](db, event, brought)
        # A merge may answer with an event of another type.
        fields = unknown.fields_of(event)
        return unknown.with_fields(new, fields) if new and fields else new

    def mend(self, db: apsw.Connection, event: Event) -> list[Event]:
        mend = self._mends.get(unknown.known_type(event))
        return mend(db, event) if mend else [event]
