"""Writing MEMORY.md, and what an edit to it means. Pure.

The file names the commit that it mirrors. An edit is read against the rules as they were then,
so saving an old buffer does not undo what agents wrote meanwhile.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from recalld.core.privacy import markers
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.erasure import Needle
from recalld.features.memory import constraints
from recalld.features.memory.constraints import BY_HAND
from recalld_protocol.common import Classification
from recalld_protocol.memory import DEFAULT_PRIORITY, Memory
from recalld_protocol.rules_document import Document, RuleLine

TEMPLATE = "# MEMORY\n\n<!-- One rule a line. Add, change or remove lines, and save. -->\n\n"


def render(document: Document, current: Sequence[Memory], seq: int) -> str:
    """The user's layout with the current rules in it. New ones go at the end."""
    left = {rule.id: rule for rule in current}
    by_text = {constraints.normal_form(rule.content): rule.id for rule in current}
    rows = []
    for row in document.rows:
        if isinstance(row, str):
            rows.append(row)
        elif rule := left.pop(row.id or "", None) or left.pop(
            by_text.get(constraints.normal_form(row.text), ""), None
        ):
            rows.append(_rendered(rule))
    if left and rows and rows[-1].strip() and not rows[-1].startswith("- ["):
        rows.append("")
    rows += map(_rendered, left.values())
    stamp = f"<!-- recalld: as of commit {seq}. Keep this line. -->"
    titled = 1 if rows and rows[0].startswith("#") else 0
    return "\n".join((*rows[:titled], stamp, *rows[titled:])).rstrip() + "\n"


def redacted(document: Document, redactor: Redactor) -> Document:
    """The texts are read as one, since a secret may span lines, but without the ids and marks."""
    texts = [row if isinstance(row, str) else row.text for row in document.rows]
    cleaned = redactor.redact("\n".join(texts), keep_lines=True).split("\n") if texts else []
    rows: list[RuleLine | str] = []
    for row, text in zip(document.rows, cleaned, strict=True):
        if isinstance(row, str):
            rows.append(row if row in TEMPLATE else text)
        else:
            rows.append(replace(row, text=markers.keeping_level(row.text, text.strip())))
    return Document(rows, document.stamp)


def scrubbed(document: Document, needle: Needle) -> Document:
    rows = [
        needle.scrub(row) if isinstance(row, str) else replace(row, text=needle.scrub(row.text))
        for row in document.rows
    ]
    return Document(rows, document.stamp)


def merge(
    lines: Sequence[RuleLine],
    base: Sequence[Memory],
    current: Sequence[Memory],
    latest: Callable[[str], Memory | None],
    new_id: Callable[[], str],
    now: datetime,
) -> Iterator[Memory]:
    """The revisions that bring the user's edit of `base` into `current`, losing neither side."""
    before = {rule.id: rule for rule in base}
    by_text = {constraints.normal_form(rule.content): rule for rule in current}
    listed: set[str] = set()
    # Marked lines go first, so that a copy of one finds it by its new text.
    for line in sorted(lines, key=lambda line: line.id is None):
        rule = latest(line.id) if line.id and line.id not in listed else None
        twin = by_text.get(constraints.normal_form(line.text))
        was = before.get(rule.id) if rule else None
        level = rule.classification if rule else "normal"
        if rule and was and not _touched(line, was) and rule.reason != BY_HAND:
            listed.add(rule.id)
            continue
        if twin:
            rule = twin
        elif not rule or not _may_overwrite(line, was, rule):
            listed.update([rule.id] if rule else [])
            rule = None
        changed = _changed(line, was, rule, now) if rule else _created(line, new_id(), level, now)
        if rule:
            by_text.pop(constraints.normal_form(rule.content), None)
        if changed != rule and changed.id not in listed:
            yield changed
        by_text[constraints.normal_form(changed.content)] = changed
        listed.add(changed.id)
    for rule in current:
        unchanged = rule.id in before and (rule == before[rule.id] or rule.reason == BY_HAND)
        if unchanged and rule.id not in listed:
            yield constraints.revise(rule, now, BY_HAND, status="deleted")


def _touched(line: RuleLine, rule: Memory) -> bool:
    return not _same_text(line, rule) or line.priority not in (None, rule.priority)


def _same_text(line: RuleLine, rule: Memory) -> bool:
    return constraints.normal_form(line.text) == constraints.normal_form(rule.content)


def _may_overwrite(line: RuleLine, was: Memory | None, rule: Memory) -> bool:
    """Not where an agent has retired the rule, or rewritten what the user also rewrote."""
    if rule.reason == BY_HAND:
        return True
    return constraints.is_mirrored(rule) and (
        not was or was.content == rule.content or _same_text(line, was)
    )


def _changed(line: RuleLine, was: Memory | None, rule: Memory, now: datetime) -> Memory:
    # What the user left alone keeps an agent's newer value.
    seen = was if was and was.id == rule.id and rule.reason != BY_HAND else rule
    content = rule.content if _same_text(line, seen) else line.text
    priority = rule.priority if line.priority in (None, seen.priority) else line.priority
    if (content, priority, "active") == (rule.content, rule.priority, rule.status):
        return rule
    return constraints.revise(
        rule, now, BY_HAND, content=content, priority=priority, status="active"
    )


def _created(line: RuleLine, id: str, level: Classification, now: datetime) -> Memory:
    """`level` is that of the rule which the line once showed."""
    priority = DEFAULT_PRIORITY if line.priority is None else line.priority
    return Memory(
        id=id,
        revision=1,
        content=line.text,
        kind="rule",
        priority=priority,
        classification=level,
        created_at=now,
        updated_at=now,
        reason=BY_HAND,
    )


def _rendered(rule: Memory) -> str:
    return f"- [{rule.id}] [p={rule.priority}] {rule.content}"
