from collections.abc import Iterator
from datetime import datetime
from typing import Any

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.store import sql
from recalld.core.tags import TagFilter
from recalld.core.text import passages, terms
from recalld.core.text.terms import Synonyms
from recalld.features.callers.callers import Caller
from recalld.features.memory import constraints
from recalld.features.memory.tables import INDEX
from recalld.features.projects import queries as projects
from recalld_protocol import memory
from recalld_protocol.common import Classification
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

_records = msgspec.json.Decoder(Memory)

# The revision in force now or at :as_of, which is the time of a change and not of its commit.
_IN_FORCE = """
    CASE WHEN :as_of IS NULL THEN m.current ELSE m.at <= :as_of AND NOT EXISTS (
        SELECT 1 FROM memories later
        WHERE later.id = m.id AND later.revision > m.revision AND later.at <= :as_of
    ) END
"""
_IN_SCOPE = """
    CASE WHEN :everywhere OR m.scope = 'global' THEN 1
    WHEN m.scope = 'project' THEN m.project IN (SELECT value FROM json_each(:projects))
    WHEN m.scope = 'session' THEN m.session = :own_id
    ELSE m.session = :own_id AND EXISTS (
        SELECT 1 FROM member_ids i JOIN members USING (session, position)
        WHERE i.session = :own AND i.id = m.entry AND active
    ) END
"""
_FROM_INCLUDED_SOURCE = """(
    m.kind = 'rule' OR m.session IS NULL OR m.session = :own_id
    OR NOT EXISTS (SELECT 1 FROM sessions WHERE id = m.session AND excluded)
)"""
VISIBLE = f"{_IN_FORCE} AND {_IN_SCOPE} AND {_FROM_INCLUDED_SOURCE}"


def decode(record: bytes) -> Memory:
    try:
        return _records.decode(record)
    except ValueError as error:
        raise apsw.CorruptError("A memory's record cannot be read") from error


def select(db: apsw.Connection, clause: str, bindings: Any = ()) -> Iterator[Memory]:
    return (
        decode(record)
        for (record,) in db.execute(f"SELECT record FROM memory_rows m {clause}", bindings)
    )


def find(db: apsw.Connection, id: str, revision: int | None = None) -> Memory | None:
    clause = "WHERE id = ? AND revision <= ? ORDER BY revision DESC LIMIT 1"
    found = list(select(db, clause, (id, revision or 2**62)))
    return found[0] if found and revision in (None, found[0].revision) else None


def require(
    db: apsw.Connection, id: str, revision: int | None = None, *, deleted: bool = True
) -> Memory:
    found = find(db, id, revision)
    if not found:
        what = f"revision {revision} of {id}" if revision else f"memory {id}"
        raise Refusal("not_found", f"There is no {what}.", "Find it with `recall memory search`.")
    if found.status == "deleted" and not deleted:
        raise Refusal("not_found", f"{id} was deleted.", f"`recall memory undo {id}` restores it.")
    return found


def purges_of(db: apsw.Connection, id: str, revision: int) -> tuple[str, ...]:
    """The purges that this revision, or the last one before it, has been through."""
    query = """
        SELECT purges FROM memory_rows WHERE id = ? AND revision <= ? ORDER BY revision DESC LIMIT 1
    """
    return tuple(msgspec.json.decode(db.execute(query, (id, revision)).get or "[]"))


def changed_along(db: apsw.Connection, id: str, since: int) -> list[Memory]:
    """The other memories, as they were made by the changes to this one after revision `since`."""
    clause = """
        WHERE id != ?1
            AND (seq, at) IN (SELECT seq, at FROM memory_rows WHERE id = ?1 AND revision > ?2)
        ORDER BY num
    """
    return list(select(db, clause, (id, since)))


def by_number(db: apsw.Connection, num: int) -> Memory:
    return decode(db.execute("SELECT record FROM memory_rows WHERE num = ?", (num,)).get)


def classification(db: apsw.Connection, memory: Memory) -> Classification:
    """The latest classification covers the earlier revisions too."""
    return markers.strictest(memory.classification, require(db, memory.id).classification)


def twin(db: apsw.Connection, candidate: Memory) -> Memory | None:
    """Another active memory of the same kind, place, text and author."""
    clause = "WHERE fingerprint = ? AND current AND status = 'active' AND kind = ? AND id != ?"
    bindings = (constraints.fingerprint(candidate.content), candidate.kind, candidate.id)
    alike = [other for other in select(db, clause, bindings) if other.author == candidate.author]
    return next((other for other in alike if _shares_place(db, other, candidate)), None)


def key_holder(db: apsw.Connection, candidate: Memory) -> Memory | None:
    if candidate.key is None:
        return None
    clause = "WHERE key = ? AND current AND +status = 'active' AND id != ?"
    keyed = list(select(db, clause, (candidate.key, candidate.id)))
    return next((other for other in keyed if _shares_place(db, other, candidate)), None)


def active_rules(db: apsw.Connection) -> list[Memory]:
    clause = (
        "WHERE kind != 'fact' AND kind = 'rule' AND +current AND +status = 'active' ORDER BY born"
    )
    return [after_merges(db, rule) for rule in list(select(db, clause))]


def after_merges(db: apsw.Connection, memory: Memory) -> Memory:
    """As if it had been saved after its project was merged."""
    if not (into := projects.merged_into(db, memory.project)):
        return memory
    return replace(memory, project=into, folder=memory.folder or memory.project)


def _shares_place(db: apsw.Connection, one: Memory, other: Memory) -> bool:
    return constraints.shares_place(after_merges(db, one), after_merges(db, other))


def mirrored_at(db: apsw.Connection, seq: int) -> list[Memory]:
    """The global rules as they stood after commit `seq`."""
    clause = """
        WHERE kind != 'fact' AND seq <= ?1 AND NOT EXISTS (
            SELECT 1 FROM memory_rows later
            WHERE later.id = m.id AND later.revision > m.revision AND later.seq <= ?1
        ) ORDER BY born
    """
    return list(filter(constraints.is_mirrored, select(db, clause, (seq,))))


def typed_since(db: apsw.Connection, seq: int) -> list[Memory]:
    """The rules that were typed into MEMORY.md after that commit, as they are now."""
    first = select(db, "WHERE kind != 'fact' AND revision = 1 AND seq > ?", (seq,))
    return [require(db, each.id) for each in list(first) if each.reason == constraints.BY_HAND]


def last_rule_change(db: apsw.Connection) -> int:
    query = """
        SELECT max(seq) FROM memory_rows WHERE id IN (
            SELECT id FROM memory_rows WHERE kind != 'fact' AND kind = 'rule' AND scope = 'global'
        )
    """
    seq: int = db.execute(query).get or 0
    return seq


def standing(db: apsw.Connection, context: Caller) -> list[Memory]:
    """The rules and pins for a context, highest priority first."""
    clause = f"WHERE kind != 'fact' AND +status = 'active' AND {VISIBLE} ORDER BY born"
    found = select(db, clause, {**context.bindings, "everywhere": False, "as_of": None})
    return sorted(found, key=lambda each: -each.priority)


def cleared(db: apsw.Connection, context: Caller, audience: Audience) -> list[Memory]:
    """The rules and pins that the audience may have."""
    screened: list[Memory] = audience.screened(standing(db, context))
    return screened


def retired(db: apsw.Connection, limit: int, as_of: datetime | None) -> list[Memory]:
    """The latest memories that turned out to be wrong or out of date."""
    clause = f"""
        WHERE status != 'active' AND status != 'deleted' AND {_IN_FORCE}
        ORDER BY num DESC LIMIT :limit
    """
    return list(select(db, clause, {"limit": limit, "as_of": sql.micros_if_any(as_of)}))


def reworded(
    db: apsw.Connection, limit: int, as_of: datetime | None
) -> list[tuple[Memory, Memory]]:
    """The earlier revisions of the memories that were changed last, each with the one in force."""
    query = f"""
        SELECT old.record, m.record FROM memories m
        CROSS JOIN memories old ON old.id = m.id AND old.revision < m.revision
        WHERE m.revision > 1 AND m.status = 'active' AND {_IN_FORCE}
        ORDER BY m.num DESC LIMIT :limit
    """
    rows = db.execute(query, {"limit": limit, "as_of": sql.micros_if_any(as_of)})
    return [(decode(old), decode(new)) for old, new in rows]


def count(db: apsw.Connection) -> int:
    total: int = db.execute(
        "SELECT count(*) FROM memory_rows WHERE current AND status = 'active'"
    ).get
    return total


def search(
    db: apsw.Connection,
    context: Caller,
    params: memory.Search,
    tagged: TagFilter | None,
    synonyms: Synonyms,
) -> Iterator[Memory]:
    """Best first. When `any` finds no word, it looks for the query as a substring."""
    wanted = f"""
        {VISIBLE} AND +m.status IN (SELECT value FROM json_each(:statuses))
        AND (:kinds IS NULL OR m.kind IN (SELECT value FROM json_each(:kinds)))
        AND coalesce(m.at >= :after, 1) AND coalesce(m.at < :before, 1)
    """
    bindings = {
        **context.bindings,
        "as_of": sql.micros_if_any(params.as_of),
        "after": sql.micros_if_any(params.after),
        "before": sql.micros_if_any(params.before),
        "statuses": sql.as_json(params.statuses or ["active"]),
        "kinds": sql.as_json(params.kinds) if params.kinds else None,
    }

    def admitted(found: Iterator[Memory]) -> Iterator[Memory]:
        return (each for each in found if not tagged or tagged.admits(each.tags, each.auto_tags))

    by_words = params.mode not in ("literal", "browse")
    if required := terms.required(params.query, params.mode, synonyms) if by_words else []:
        matching, expressions = INDEX.matching(required)
        # BM25 gives a common word no weight, and in a small store every word is common.
        clause = f"""
            JOIN ({matching}) ON owner = m.num WHERE {wanted}
            ORDER BY instr(lower(CAST(record AS TEXT) ->> 'content'), :spelled) = 0,
                rank, m.num DESC
        """
        spelled = params.query.strip().lower()
        hits = admitted(select(db, clause, {**bindings, **expressions, "spelled": spelled}))
        if first := next(hits, None):
            yield first
            yield from hits
        if first or params.mode != "any":
            return
    needle = (
        "" if params.mode == "browse" or params.query.isspace() else passages.caseless(params.query)
    )
    newest = admitted(select(db, f"WHERE {wanted} ORDER BY num DESC", bindings))
    yield from (each for each in newest if not needle or needle in passages.caseless(each.content))
