"""The checks that every change of a memory passes, within one transaction."""

import secrets
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.store.writer import Transaction
from recalld.features.callers.callers import Caller
from recalld.features.memory import constraints, queries
from recalld.features.memory.events import Added, Revised
from recalld.features.sessions import queries as sessions
from recalld_protocol import limits
from recalld_protocol import memory as protocol
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import ARCHIVE_TAG, Memory, Scope


def new_id() -> str:
    return f"m_{secrets.token_hex(8)}"


def record(tx: Transaction, memory: Memory, basis: int | None = None) -> None:
    """`basis` is the revision that its texts come from, if that is not the last."""
    if memory.revision == 1:
        tx.emit(Added(memory=memory))
    else:
        purges = queries.purges_of(tx.db, memory.id, basis or memory.revision)
        tx.emit(Revised(memory=memory, purges=purges))


def save(tx: Transaction, memory: Memory, basis: int | None = None) -> list[Memory]:
    """Record a revision, and return the rules that it displaced."""
    displaced = []
    if memory.status == "active":
        check_key(tx, memory)
        if memory.revision > 1 and (twin := queries.twin(tx.db, memory)) and _moved(tx, memory):
            raise constraints.conflict(
                f"{twin.id} already says this.", "Delete one of the two.", twin
            )
        if memory.kind == "rule":
            others = [rule for rule in queries.active_rules(tx.db) if rule.id != memory.id]
            displaced = constraints.displaced_by(queries.after_merges(tx.db, memory), others)
    for rule in displaced:
        archive(tx, rule, memory.updated_at)
    record(tx, memory, basis)
    return displaced


def reuse(tx: Transaction, twin: Memory, new: Memory) -> protocol.Added:
    """The duplicate stays as it is, but for a key or tags that it lacks, or a stricter class."""
    check_key(tx, new, allowed=twin.id)
    added = {
        "key": twin.key or new.key,
        "tags": tuple(dict.fromkeys((*twin.tags, *new.tags)))[: limits.TAGS_MAX],
        "classification": markers.strictest(twin.classification, new.classification),
    }
    if replace(twin, **added) == twin:
        return protocol.Added(twin.id, twin.revision, False)
    record(tx, twin := constraints.revise(twin, new.updated_at, new.reason, **added))
    return protocol.Added(twin.id, twin.revision, False, revised=True)


def archive(tx: Transaction, rule: Memory, at: datetime) -> None:
    """Turn a displaced rule into a fact, unless an earlier copy of it already is one."""
    fact = constraints.archived(rule, at)
    twin = queries.twin(tx.db, fact)
    record(tx, replace(fact, status="deleted") if twin and ARCHIVE_TAG in twin.tags else fact)


def archive_overflow(tx: Transaction) -> list[Memory]:
    """After rules came in from a file, which cannot be refused as a write can."""
    displaced = constraints.overflow(queries.active_rules(tx.db))
    for rule in displaced:
        archive(tx, rule, tx.now)
    return displaced


def check_key(tx: Transaction, memory: Memory, *, allowed: str | None = None) -> None:
    if (holder := queries.key_holder(tx.db, memory)) and holder.id != allowed:
        message = f"The key {memory.key} has another value in {holder.id}."
        raise constraints.conflict(
            message, f"To replace it, add with `supersedes` {holder.id}.", holder
        )


def placement(
    tx: Transaction,
    context: Caller,
    scope: Scope | None,
    entry: str | None,
    *,
    dated: bool = False,
) -> dict[str, Any]:
    """The fields that say where a memory holds and where it was written.

    A `dated` one was written long ago, and not in answer to the session's last request.
    """
    if context.session_id and not (scope or context.project):
        # A mistyped session must not make a project's note everyone's.
        sessions.require(tx.db, context.session_id)
    scope = scope or ("project" if context.project else "global")
    session = context.session
    if scope == "project" and not context.project:
        raise Refusal(
            "invalid_params",
            "The scope project needs a folder.",
            "Give `cwd`, or a session that has one.",
        )
    if (scope in ("session", "branch") or entry) and not session:
        needs = "`entry`" if entry else f"The scope {scope}"
        raise Refusal(
            "invalid_params", f"{needs} needs a session.", "Give a `session` that is open."
        )
    if session and entry:
        sessions.position_of(tx.db, session, entry)
    elif session and scope == "branch":
        if not session.leaf:
            raise Refusal(
                "invalid_params", "The session has no branch yet.", "Use the scope session."
            )
        entry = sessions.at_position(tx.db, session, session.leaf)[2]
    elif session and not dated:
        entry = sessions.last_request(tx.db, session)
    return {
        "scope": scope,
        "project": context.project,
        "folder": None if context.folder == context.project else context.folder,
        "session": context.session_id,
        "entry": entry,
    }


def _moved(tx: Transaction, memory: Memory) -> bool:
    """Whether this revision is what makes it a duplicate. A displaced rule may already be one."""
    before = queries.require(tx.db, memory.id)
    same = (before.content, before.kind, before.status) == (
        memory.content,
        memory.kind,
        memory.status,
    )
    return not (same and constraints.shares_place(before, memory))
