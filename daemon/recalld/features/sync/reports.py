"""What `status` says of a space."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import apsw

from recalld.core.store import sql
from recalld.core.store.events import Misfit
from recalld.features.sync import linking, queries
from recalld.features.sync.queries import Origin
from recalld.features.sync.sealing import Newer, Unreadable
from recalld.features.sync.shelf import Absent, origin_of
from recalld_protocol.sync import Machine, SpaceStatus, SyncProblem, TextConflict

ID_CHARS = 8
_SKEW_MAX = timedelta(minutes=10)


def space(db: apsw.Connection) -> SpaceStatus:
    if not (joined := queries.joined(db)):
        return SpaceStatus()
    origins = queries.origins(db)
    waiting = Counter(body.origin for body in queries.waiting(db))
    machines = [
        Machine(
            id=each.id[:ID_CHARS],
            name=each.machine,
            own=each.id == joined.origin,
            written_at=sql.moment(each.at),
            behind=queries.unread(db, each, joined.origin),
            waiting=waiting[each.id],
            unconfirmed=queries.unconfirmed(db, each.id),
        )
        for each in origins.values()
        if not each.forgotten or each.id == joined.origin
    ]
    return SpaceStatus(
        place=joined.place,
        repaired_at=queries.refilled_at(db),
        machines=sorted(machines, key=lambda each: (not each.own, each.name, each.id)),
        conflicts=[TextConflict(*each) for each in queries.conflicts(db)],
        unlinked=linking.unlinked(db),
        undeleted=len(queries.undeleted(db)),
    )


def problems(
    faults: Mapping[str, Exception], origins: Mapping[str, Origin], now: datetime, option: str = ""
) -> Iterator[SyncProblem]:
    """`option` is what makes a command apply to this space."""
    counts = Counter((origin_of(name), type(fault)) for name, fault in faults.items())
    for (origin, fault), count in counts.items():
        machine = origins[origin].machine if origin in origins else origin[:ID_CHARS]
        what = f"{count} of {machine}'s objects"
        again = (
            f"Run `recall sync now` here and then on {machine}, which writes them again."
            f" If that machine is gone, run `recall sync forget {origin[:ID_CHARS]}{option}`."
        )
        yield {
            Absent: SyncProblem("waiting", f"The place lacks {what} so far.", again),
            Unreadable: SyncProblem(
                "damaged", f"Something changed or cut {what}, or they have another key.", again
            ),
            Newer: SyncProblem(
                "newer", f"A newer recalld wrote {what}.", "Upgrade recalld here. They will wait."
            ),
            Misfit: SyncProblem(
                "failed", f"This store cannot take {what}.", "Run the same recalld on both."
            ),
        }[fault]
    for each in origins.values():
        if not each.forgotten and sql.moment(each.at) > now + _SKEW_MAX:
            yield SyncProblem(
                "clock",
                f"{each.machine} wrote on {sql.moment(each.at):%Y-%m-%d at %H:%M} UTC,"
                " which is the future here.",
                "Set the clock that is wrong. Until then, the faster one wins every conflict.",
            )
