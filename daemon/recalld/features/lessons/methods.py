import apsw
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.lessons import queries
from recalld.features.lessons.events import Accepted, Dismissed
from recalld.features.memory import constraints, saving
from recalld.features.memory import queries as memories
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.methods import probe
from recalld_protocol import lessons
from recalld_protocol.common import Empty
from recalld_protocol.memory import Added, Memory


class Lessons(Service):
    def __init__(self, store: Store, config: Config, mirror: Mirror) -> None:
        self._store = store
        self._config = config
        self._mirror = mirror

    @serves(lessons.ListLessons)
    async def list_lessons(self, _: Call, params: lessons.ListLessons) -> lessons.Lessons:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> lessons.Lessons:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            taken, following = page(queries.open_lessons(db, where), params.offset, params.limit)
            return lessons.Lessons([queries.shown(db, each) for each in taken], following)

        return await self._store.read(query)

    @serves(lessons.AcceptLesson)
    async def accept(self, call: Call, params: lessons.AcceptLesson) -> Added:
        id = saving.new_id()

        def decide(tx: Transaction) -> Added:
            group = queries.require(tx.db, params.id)
            if saved := queries.accepted_as(tx.db, group):
                return _repeated(saved, params)
            new = self._drafted(tx, queries.shown(tx.db, group), params, id)
            if twin := memories.twin(tx.db, new):
                added = saving.reuse(tx, twin, new)
            else:
                added = Added(id, 1, True, tuple(rule.id for rule in saving.save(tx, new)))
            tx.emit(Accepted(mentions=group.ids, memory=added.id))
            return replace(added, scope=new.scope)

        await self._mirror.sync()
        added = await self._store.write(call.actor, params, decide)
        await self._mirror.sync()
        return added

    @serves(lessons.DismissLesson)
    async def dismiss(self, call: Call, params: lessons.DismissLesson) -> Empty:
        def decide(tx: Transaction) -> Empty:
            group = queries.require(tx.db, params.id)
            if saved := queries.accepted_as(tx.db, group):
                message = f"The lesson was accepted, and is the {saved.kind} {saved.id}."
                hint = f"`recall memory delete {saved.id}` removes it."
                raise constraints.conflict(message, hint, saved)
            tx.emit(Dismissed(mentions=group.ids))
            return Empty()

        return await self._store.write(call.actor, params, decide)

    def _drafted(
        self, tx: Transaction, lesson: lessons.Lesson, params: lessons.AcceptLesson, id: str
    ) -> Memory:
        """It counts as saved from the entry that it quotes, and so is purged with that."""
        source, kind = lesson.evidence[0], params.kind or lesson.becomes
        where = callers.resolve(tx.db, self._config.settings, source.session, None)
        content = lesson.text if params.content is None else params.content
        return Memory(
            id=id,
            revision=1,
            content=constraints.checked_content(content, kind),
            created_at=tx.now,
            updated_at=tx.now,
            kind=kind,
            auto_tags=where.stamped_tags,
            reason="accepted as a lesson",
            **saving.placement(tx, where, None, source.entry),
        )


def _repeated(saved: Memory, params: lessons.AcceptLesson) -> Added:
    if params.content not in (None, saved.content) or params.kind not in (None, saved.kind):
        message = f"The lesson is already the {saved.kind} {saved.id}."
        raise constraints.conflict(message, f"`recall memory edit {saved.id}` changes it.", saved)
    return Added(saved.id, saved.revision, False, scope=saved.scope)
