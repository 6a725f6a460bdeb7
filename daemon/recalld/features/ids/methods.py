from typing import get_args

import apsw

from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.sessions import handles, queries
from recalld.features.tombstones import tombstones
from recalld_protocol import ids
from recalld_protocol.errors import Refusal

# A shorter one may well be a mistaken id, which must not change what it happens to match.
_CHANGING_CHARS_MIN = 4
_CANDIDATES_SHOWN = 8
_TABLES = {"session": "sessions", "memory": "memories"}


class Ids(Service):
    def __init__(self, store: Store) -> None:
        self._store = store

    @serves(ids.Resolve)
    async def resolve(self, _: Call, params: ids.Resolve) -> ids.Resolved:
        return await self._store.read(lambda db: _resolved(db, params))


def _resolved(db: apsw.Connection, params: ids.Resolve) -> ids.Resolved:
    typed = params.id
    kinds = [params.kind] if params.kind else get_args(ids.Named)
    found = [each for kind in kinds for each in _starting_with(db, kind, typed)]
    if exact := [each for each in found if each.id == typed]:
        return exact[0]
    # A purge that is repeated must not go on to an id that only starts like the erased one.
    if any(tombstones.among(db, _TABLES[kind], [typed]) for kind in kinds):
        return ids.Resolved(id=typed)
    for target in handles.resolve(db, typed) if "session" in kinds else ():
        session = queries.by_number(db, target.session).about.session
        found.append(ids.Resolved(id=session, kind="session", handle=target.handle))
    if len(found) > 1 or (found and params.changing and len(typed) < _CHANGING_CHARS_MIN):
        raise _unclear(params, found)
    return found[0] if found else ids.Resolved(id=typed)


def _starting_with(db: apsw.Connection, kind: ids.Named, prefix: str) -> list[ids.Resolved]:
    rows = db.execute(
        f"SELECT DISTINCT id FROM {_TABLES[kind]} WHERE id >= ?1 AND id < ?1 || char(0x10ffff)"
        " ORDER BY id LIMIT ?2",
        (prefix, _CANDIDATES_SHOWN + 1),
    )
    return [ids.Resolved(id=id, kind=kind) for (id,) in rows]


def _unclear(params: ids.Resolve, found: list[ids.Resolved]) -> Refusal:
    shown = [each.handle or each.id for each in found[:_CANDIDATES_SHOWN]]
    listed = ", ".join(shown) + " and others" * (len(found) > len(shown))
    why = "it is ambiguous" if len(found) > 1 else "it is too short for a change"
    message = f"There is no {params.kind or 'id'} {params.id}, and as a prefix {why}: {listed}."
    return Refusal("not_found", message, "Give more of the id.", candidates=shown)
