"""Taking an edit of MEMORY.md into the store.

An editor's buffer can be older than a purge or a classification, and must undo neither.
"""

from dataclasses import dataclass, replace
from functools import partial

import apsw

from recalld.core.store.erasure import restores, shows_erasure
from recalld.core.store.writer import Transaction
from recalld.features.memory import constraints, markdown, queries, saving
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.memory.tables import TYPED_RULES
from recalld.features.tombstones import tombstones
from recalld_protocol.memory import Memory
from recalld_protocol.rules_document import Document, RuleLine


@dataclass(frozen=True)
class Taken:
    """`document` has no purged text. `refused` counts the edited lines that may have had some."""

    document: Document
    refused: int
    oversized: bool


def take(document: Document, layout: Document | None, tx: Transaction) -> Taken:
    """`layout` is what the file last showed."""
    document, refused = _without_purged(tx.db, document, layout)
    current = queries.mirrored_at(tx.db, tx.seq)
    base = current if document.stamp is None else queries.mirrored_at(tx.db, document.stamp)
    latest = partial(queries.find, tx.db)
    ids = [line.id for line in document.lines if line.id]
    if ids and not any(map(latest, ids)):
        base = []  # Another store's file says nothing about the rules that it lacks.
    hidden = [rule for rule in queries.active_rules(tx.db) if _is_hidden(rule)]
    texts = {constraints.normal_form(rule.content) for rule in hidden}
    lines = [line for line in document.lines if constraints.normal_form(line.text) not in texts]
    changes = list(markdown.merge(lines, base, current, latest, saving.new_id, tx.now))
    for memory in changes:
        saving.record(tx, memory)
    return Taken(document, refused, bool(changes and saving.archive_overflow(tx)))


def _is_hidden(rule: Memory) -> bool:
    """Whether only its classification keeps it out of the file."""
    return rule.scope == "global" and rule.classification != "normal"


def _without_purged(
    db: apsw.Connection, document: Document, layout: Document | None
) -> tuple[Document, int]:
    ids = {line.id for line in document.lines if line.id}
    erased = tombstones.among(db, MEMORIES, ids)
    document = replace(document, rows=[r for r in document.rows if _id_of(r) not in erased])
    seen = document.stamp or 0
    if seen >= max(tombstones.last_purge(db), queries.last_rule_change(db)):
        return document, 0
    found = (queries.find(db, id) for id in tombstones.since(db, ALTERED_MEMORIES, seen))
    altered = {each.id: each for each in found if each}
    # A typed rule has no id in the buffer that it was typed in, so any new line could be it.
    anonymous = document.stamp is not None and (
        bool(tombstones.since(db, TYPED_RULES, seen) - ids)
        or any(
            (rule.id in altered or _is_hidden(rule)) and not _shows(document, rule)
            for rule in queries.typed_since(db, seen)
        )
    )
    known = {constraints.normal_form(rule.content) for rule in queries.active_rules(db)}
    remarks = [row for row in layout.rows if isinstance(row, str)] if layout else []
    rows: list[RuleLine | str] = []
    refused = 0
    for row in document.rows:
        if isinstance(row, str):
            rows.append(next((each for each in remarks if restores(each, row)), row))
        elif rule := altered.get(row.id or "") or _restored_by(row, altered):
            stands = _stands(db, row, rule, stamped=document.stamp is not None)
            refused += stands is None
            rows.append(replace(row, id=rule.id, text=stands or rule.content))
        elif (
            anonymous and not row.id and row.text and constraints.normal_form(row.text) not in known
        ):
            refused += 1
        else:
            rows.append(row)
    return Document(rows, document.stamp), refused


def _stands(db: apsw.Connection, line: RuleLine, rule: Memory, *, stamped: bool) -> str | None:
    """The text to take for the line of a rule that lost text. None if the line was edited."""
    for old in list(queries.select(db, "WHERE id = ? ORDER BY revision DESC", (rule.id,))):
        if old.content == line.text or restores(old.content, line.text):
            return old.content
    # A line that shows where text was erased was written after that.
    return line.text if not stamped and shows_erasure(line.text) else None


def _shows(document: Document, rule: Memory) -> bool:
    return any(
        line.id == rule.id or line.text == rule.content or restores(rule.content, line.text)
        for line in document.lines
    )


def _restored_by(line: RuleLine, altered: dict[str, Memory]) -> Memory | None:
    typed = (rule for rule in altered.values() if rule.kind == "rule" and not line.id)
    return next((rule for rule in typed if restores(rule.content, line.text)), None)


def _id_of(row: RuleLine | str) -> str | None:
    return row.id if isinstance(row, RuleLine) else None
