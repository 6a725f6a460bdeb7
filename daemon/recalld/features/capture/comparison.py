"""Comparing what a transcript gives today with what an earlier edition of its reader stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import apsw
from msgspec.structs import replace

from recalld.core.privacy.secrets import MASK
from recalld.core.store import sql
from recalld.features.retention import exclusions
from recalld.features.retention.retention_terms import RetentionTerms
from recalld.features.sessions import content, placement, purging, queries
from recalld.features.sessions.erasable import ALTERED_ENTRIES
from recalld.features.sessions.events import Corrected, EntryContent, Placed, Rewritten
from recalld.features.sessions.placement import Arrival
from recalld.features.sessions.queries import Session
from recalld.features.tombstones import tombstones
from recalld_protocol.entries import Block, Text, ToolResult


@dataclass
class Position:
    """What one slice hands to the next: each id's key, and the last entry's.

    `inserted` has the new entries' keys. `left_out` says that some words could not be added.
    """

    keys: dict[str, str | None] = field(default_factory=dict)
    last: str | None = None
    inserted: set[str] = field(default_factory=set)
    left_out: bool = False


class Comparison:
    """Only words that follow a stored entry are added, so nothing that was kept out comes in."""

    def __init__(
        self, db: apsw.Connection, session: Session, terms: RetentionTerms, before: Position
    ) -> None:
        self._db = db
        self._session = session
        self._terms = terms
        self._tree = queries.StoredTree(db, session)
        self._event = Corrected(session=session.about.session)
        # A purge keeps no trace of its text, which words that were never stored may hold.
        purged = purging.was_purged(db, session.about.session)
        self._takes_new_text = not purged and not tombstones.any_text_purged(db)
        self.position = Position(
            dict(before.keys), before.last, set(before.inserted), before.left_out
        )

    def correction(self, arrivals: Sequence[Arrival]) -> Corrected | None:
        for _, line in groupby(arrivals, lambda each: each.line):
            self._compare_line(list(line))
        event = self._event
        return event if event.inserted or event.rewritten or event.parents else None

    def _compare_line(self, arrivals: list[Arrival]) -> None:
        masks = sum(_masks(each.content.blocks) for each in arrivals if each.content)
        # Whether the store has all the text of the line so far, which can then be moved about.
        is_whole = False
        for arrival in arrivals:
            if stored := self._stored(arrival):
                key, parent, old = stored
                is_whole = self._is_whole(key, old, masks if arrival.content else None)
                if is_whole:
                    self._rewrite(key, old, arrival.content)
                self._place(arrival, key, parent)
            elif arrival.follows and self._may_insert(arrival, is_whole, arrivals):
                self._insert(arrival)
            else:
                self._pass_over(arrival)

    def _pass_over(self, arrival: Arrival) -> None:
        """Its children hang off its parent."""
        position = self.position
        position.left_out |= bool(arrival.follows)
        parent = (
            None
            if arrival.parent is None
            else position.keys.get(arrival.parent or "", position.last)
        )
        position.keys.setdefault(arrival.id, parent)

    def _stored(self, arrival: Arrival) -> tuple[str, str | None, EntryContent] | None:
        """A link's id names an entry if the earlier edition took that line for a message."""
        if arrival.id in self.position.keys and not arrival.content:
            return None
        found = queries.member_named(self._db, self._session, arrival.id)
        if found and arrival.content and sql.micros(found[2].at) != sql.micros(arrival.content.at):
            return None
        return found

    def _is_whole(self, key: str, old: EntryContent, masks: int | None) -> bool:
        """Not if a purge, or a stricter redaction than today's, took something out."""
        altered = tombstones.among(self._db, ALTERED_ENTRIES, [key])
        return not altered and (masks is None or _masks(old.blocks) <= masks)

    def _rewrite(self, key: str, old: EntryContent, fresh: EntryContent | None) -> None:
        if fresh:
            new = replace(fresh, blocks=[_as_stored(block, old.blocks) for block in fresh.blocks])
        elif old.role == "user" and not self.position.left_out:
            new = replace(old, role="tool", blocks=[])
        else:
            return
        if _differs(old, new):
            self._event.rewritten.append(Rewritten(key=key, content=new))

    def _place(self, arrival: Arrival, key: str, stored_parent: str | None) -> None:
        position = self.position
        if position.keys.get(arrival.id) != key:
            parent = self._parent(arrival)
            if parent and parent != stored_parent:
                self._event.parents[key] = parent
        position.keys[arrival.id] = position.last = key

    def _parent(self, arrival: Arrival) -> str | None:
        """None where the file says nothing that could correct the stored tree."""
        position = self.position
        if arrival.parent in position.keys:
            return position.keys[arrival.parent]
        return position.last if arrival.parent and position.last in position.inserted else None

    def _may_insert(self, arrival: Arrival, is_whole: bool, line: list[Arrival]) -> bool:
        keys = placement.all_keys_of(self._session.about, arrival)
        has_own_line = not any(
            each.content and placement.identity_of(each.id, each.content.at) == arrival.follows
            for each in line
        )
        return bool(
            (self._takes_new_text if has_own_line else is_whole)
            and arrival.content
            and arrival.id not in self.position.keys
            and self._parent(arrival)
            and self._tree.stored(keys)
            and not exclusions.withheld(self._db, keys)
            and not self._terms.pause_at(arrival.content.at)
        )

    def _insert(self, arrival: Arrival) -> None:
        key, position = placement.key_of(self._session.about, arrival), self.position
        is_shared = queries.is_stored(self._db, key)
        self._event.inserted.append(
            Placed(
                key=key,
                id=arrival.id,
                parent=self._parent(arrival),
                line=arrival.line,
                content=None if is_shared else arrival.content,
            )
        )
        position.keys[arrival.id] = position.last = key
        position.inserted.add(key)


def _differs(old: EntryContent, new: EntryContent) -> bool:
    """Only in who said what, or in colours. Another redaction is no reason to store it again."""
    if old.role != new.role or _masks(old.blocks) == _masks(new.blocks):
        return (old.role, _texts(old.blocks)) != (new.role, _texts(new.blocks))
    return new.role == "user"


def _texts(blocks: Sequence[Block]) -> list[str]:
    return [block.text for block in blocks if isinstance(block, Text | ToolResult)]


def _masks(blocks: Sequence[Block]) -> int:
    return sum(content.text_of(block).count(MASK) for block in blocks)


def _as_stored(block: Block, stored: Sequence[Block]) -> Block:
    """A result keeps its tool's name, and stays empty if it only quoted recalld."""
    if isinstance(block, ToolResult):
        for old in stored:
            if isinstance(old, ToolResult) and old.call_id == block.call_id:
                return replace(block, name=old.name, text=block.text if old.text else "")
    return block
