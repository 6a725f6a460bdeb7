from collections.abc import Callable
from typing import Any, TypeVar

import apsw
from msgspec import UNSET
from msgspec.structs import replace

from recalld.core import tags
from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.privacy import markers
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.core.text.synonyms import SynonymFile
from recalld.features.callers import callers
from recalld.features.memory import constraints, queries, saving
from recalld.features.memory.mirror import Mirror
from recalld.features.memory.undo import Outcome, go_back
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe, register
from recalld.features.retention import retention_terms
from recalld_protocol import limits, memory
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory
from recalld_protocol.privacy import USER

T = TypeVar("T")
Changes = dict[str, Any]

_PLACE = ("scope", "project", "folder", "session", "entry")


class Memories(Service):
    def __init__(self, store: Store, config: Config, mirror: Mirror, synonyms: SynonymFile) -> None:
        self._store = store
        self._config = config
        self._mirror = mirror
        self._synonyms = synonyms

    @serves(memory.Add)
    async def add(self, call: Call, params: memory.Add) -> memory.Added:
        folder = await probe(call.sent.cwd)
        id = saving.new_id()

        def decide(tx: Transaction) -> memory.Added:
            retention_terms.check_saving(tx.db, self._config.settings, params.session, tx.now)
            old = (
                queries.require(tx.db, params.supersedes, deleted=False)
                if params.supersedes
                else None
            )
            if old:
                constraints.check_expectations(old, params.supersedes_revision)
            new = self._drafted(tx, params, folder, id, old)
            # The key may have been saved before a pattern that now matches it.
            if params.key != call.sent.key and queries.key_holder(
                tx.db, verbatim := replace(new, key=call.sent.key)
            ):
                new = verbatim
            twin = queries.twin(tx.db, new)
            if old and not (twin and twin.id == old.id):
                constraints.check_active(old)
                successor = twin.id if twin else new.id
                retired = {"status": "superseded", "superseded_by": successor}
                saving.record(tx, constraints.revise(old, new.updated_at, params.reason, **retired))
            if twin:
                return replace(saving.reuse(tx, twin, new), scope=twin.scope)
            displaced = tuple(rule.id for rule in saving.save(tx, new))
            return memory.Added(id, 1, True, displaced, scope=new.scope)

        if params.kind != "rule" and not params.supersedes:
            return await self._store.write(call.actor, params, decide)
        await self._mirror.sync()
        added = await self._store.write(call.actor, params, decide)
        await self._mirror.sync()
        return added

    @serves(memory.Edit)
    async def edit(self, call: Call, params: memory.Edit) -> Memory:
        folder = await probe(call.sent.cwd)

        def changes(tx: Transaction, current: Memory) -> Changes:
            retention_terms.check_saving(tx.db, self._config.settings, params.session, tx.now)
            constraints.check_active(current)
            given = {
                "kind": params.kind,
                "priority": params.priority,
                "classification": params.classification,
            }
            changed: Changes = {name: value for name, value in given.items() if value is not None}
            changed |= {
                n: v for n, v in (("key", params.key), ("source", params.source)) if v is not UNSET
            }
            content = current.content if params.content is None else params.content
            changed["content"] = constraints.checked_content(content, params.kind or current.kind)
            if params.tags is not None:
                known = {tag.partition(":")[0]: tag for tag in current.auto_tags}
                changed["tags"] = tags.expand(params.tags, known)
            elif params.kind == "rule":
                changed["tags"] = tuple(tag for tag in current.tags if tag != memory.ARCHIVE_TAG)
            if params.scope:
                changed |= self._moved(tx, current, params, folder)
            constraints.check_author(current, replace(current, **changed))
            return changed

        return await self._change(call, params, changes)

    @serves(memory.Delete)
    async def delete(self, call: Call, params: memory.Delete) -> Memory:
        return await self._change(call, params, lambda _tx, _current: {"status": "deleted"})

    @serves(memory.Invalidate)
    async def invalidate(self, call: Call, params: memory.Invalidate) -> Memory:
        return await self._change(call, params, lambda _tx, _current: {"status": "invalid"})

    @serves(memory.Expire)
    async def expire(self, call: Call, params: memory.Expire) -> Memory:
        return await self._change(call, params, lambda _tx, _current: {"status": "expired"})

    @serves(memory.Supersede)
    async def supersede(self, call: Call, params: memory.Supersede) -> Memory:
        def changes(tx: Transaction, current: Memory) -> Changes:
            if params.by == current.id:
                raise Refusal(
                    "invalid_params", "A memory cannot supersede itself.", "Edit it instead."
                )
            constraints.check_active(queries.require(tx.db, params.by, deleted=False))
            return {"status": "superseded", "superseded_by": params.by}

        return await self._change(call, params, changes)

    @serves(memory.Undo)
    async def undo(self, call: Call, params: memory.Undo) -> Memory:
        def revise(tx: Transaction, current: Memory) -> Outcome:
            revision = params.revision or current.revision - 1
            return go_back(tx, current, revision, params.at or tx.now, params.reason)

        return await self._revise(call, params, revise)

    @serves(memory.Get)
    async def get(self, call: Call, params: memory.Get) -> Memory:
        def query(db: apsw.Connection) -> Memory:
            deleted = params.revision is not None
            found = queries.require(db, params.id, params.revision, deleted=deleted)
            return _covered(db, call, [found])[0]

        return await self._read(query)

    @serves(memory.History)
    async def history(self, call: Call, params: memory.History) -> memory.Revisions:
        def query(db: apsw.Connection) -> memory.Revisions:
            queries.require(db, params.id)
            found = queries.select(db, "WHERE id = ? ORDER BY revision", (params.id,))
            shown, following = page(found, params.offset, params.limit, _size)
            return memory.Revisions(_covered(db, call, shown), following)

        return await self._read(query)

    @serves(memory.Search)
    async def search(self, call: Call, params: memory.Search) -> memory.Found:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> memory.Found:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            tagged = where.tag_filter(params.tags, params.tags_match, params.tag_groups)
            found = queries.search(db, where, params, tagged, self._synonyms.current())
            shown, following = page(found, params.offset, params.limit, _size)
            return memory.Found(_covered(db, call, shown) if params.as_of else shown, following)

        return await self._read(query)

    @serves(memory.Standing)
    async def standing(self, _: Call, params: memory.Standing) -> memory.InForce:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> memory.InForce:
            found = queries.standing(
                db, callers.resolve(db, self._config.settings, params.session, folder)
            )
            in_force = [each for each in found if each.kind == "rule"]
            return memory.InForce(
                rules=in_force,
                pins=[each for each in found if each.kind == "pin"],
                rules_chars=constraints.size(in_force),
                max_rules_chars=limits.RULES_CHARS_MAX,
                warnings=self._mirror.warnings(),
            )

        return await self._read(query)

    def warnings(self) -> list[str]:
        return [warning] if (warning := self._synonyms.warning()) else []

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {"memories": queries.count(db)}

    async def _read(self, query: Callable[[apsw.Connection], T]) -> T:
        await self._mirror.sync()
        return await self._store.read(query)

    async def _change(
        self,
        call: Call,
        params: memory.Change[Memory],
        changes: Callable[[Transaction, Memory], Changes],
    ) -> Memory:
        def revise(tx: Transaction, current: Memory) -> Outcome:
            changed = changes(tx, current)
            if replace(current, **changed) == current:
                return Outcome(current.id, current.revision)
            following = constraints.revise(current, params.at or tx.now, params.reason, **changed)
            displaced = [rule.id for rule in saving.save(tx, following)]
            return Outcome(current.id, following.revision, displaced)

        return await self._revise(call, params, revise)

    async def _revise(
        self,
        call: Call,
        params: memory.Change[Memory],
        revise: Callable[[Transaction, Memory], Outcome],
    ) -> Memory:
        def decide(tx: Transaction) -> Outcome:
            current = queries.require(tx.db, params.id, deleted=isinstance(params, memory.Undo))
            # The memory may have been saved before a pattern that now matches it.
            verbatim = call.sent.expected_content == current.content
            expected = None if verbatim else params.expected_content
            constraints.check_expectations(current, params.expected_revision, expected)
            return revise(tx, current)

        def present(db: apsw.Connection, outcome: Outcome) -> Memory:
            changed = queries.require(db, outcome.id, outcome.revision)
            return replace(changed, notices=outcome.notices() or UNSET)

        await self._mirror.sync()
        result = await self._store.write_and_show(call.actor, params, decide, Outcome, present)
        await self._mirror.sync()
        return result

    def _context(
        self, tx: Transaction, session: str | None, folder: Folder | None
    ) -> callers.Caller:
        if folder:
            register(tx, folder)
        return callers.resolve(tx.db, self._config.settings, session, folder)

    def _drafted(
        self,
        tx: Transaction,
        params: memory.Add,
        folder: Folder | None,
        id: str,
        old: Memory | None,
    ) -> Memory:
        """A successor takes over what the request leaves unsaid."""
        where = self._context(tx, params.session, folder)
        place = saving.placement(tx, where, params.scope, params.entry)
        place["auto_tags"] = where.stamped_tags
        if old and not params.scope:
            if where.project != old.project:
                place["auto_tags"] = old.auto_tags
            place |= {
                name: getattr(old, name)
                for name in _PLACE[: 3 if old.scope in ("global", "project") else None]
            }
        kind = params.kind or (old.kind if old else "fact")
        default_priority = old.priority if old else memory.DEFAULT_PRIORITY
        return Memory(
            id=id,
            revision=1,
            content=constraints.checked_content(params.content, kind),
            created_at=params.at or tx.now,
            updated_at=params.at or tx.now,
            kind=kind,
            tags=tags.expand(params.tags, where.automatic) or (old.tags if old else ()),
            priority=default_priority if params.priority is None else params.priority,
            key=params.key or (old.key if old else None),
            source=params.source,
            classification=markers.strictest(
                params.classification, old.classification if old else "normal"
            ),
            reason=params.reason,
            **place,
        )

    def _moved(
        self, tx: Transaction, current: Memory, params: memory.Edit, folder: Folder | None
    ) -> Changes:
        """Without a new session or folder, a memory moves within those it was written in."""
        if params.scope == "global" or (
            params.scope == "project" and current.project and not (folder or params.session)
        ):
            return {"scope": params.scope}
        where = self._context(tx, params.session or (None if folder else current.session), folder)
        place = saving.placement(tx, where, params.scope, None)
        if params.scope == "project":
            place |= {"session": current.session, "entry": current.entry}
        return {**place, "auto_tags": where.stamped_tags}


def _covered(db: apsw.Connection, call: Call, revisions: list[Memory]) -> list[Memory]:
    """A model gets each at the latest classification. A person sees what it was at the time."""
    if call.provider in (None, USER):
        return revisions
    return [replace(each, classification=queries.classification(db, each)) for each in revisions]


def _size(found: Memory) -> int:
    return len(found.content)
