"""Saving, correcting, forgetting and searching."""

from typing import Any, get_args

from recalld.core.text import fence
from recalld.features.recall.headings import quoted as quoted_hit
from recalld.features.tools import history, quoting
from recalld.features.tools.use import Use, runs, wrong
from recalld_protocol import ids, limits, memory, observations, recall, retention, tools
from recalld_protocol.bank import is_remote
from recalld_protocol.entries import Hit
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

HITS = 8
_QUESTION_CHARS_MAX = 2000


@runs
async def remember(use: Use, arguments: tools.Remember, **more: Any) -> str:
    """`more` has further fields of the write, here and in `edit`."""
    old = await _target(use, arguments.supersedes) if arguments.supersedes else None
    kind = arguments.kind or (old.kind if old else "fact")
    scope = arguments.scope or (old.scope if old else "project" if use.cwd else "global")
    retired = old is not None and old.status != "active"
    revision = old.revision if old else None
    if not retired:
        question = _asking(f"Save this {kind}?", _shown(kind, scope, arguments.content), old)
        use.confirm(question, always=_standing(kind, old), revision=revision)
    added = await use.write(
        memory.Add(
            content=arguments.content,
            kind=kind,
            scope=arguments.scope,
            tags=arguments.tags or [],
            session=use.session,
            cwd=use.cwd,
            supersedes=old.id if old else None,
            # If it is retired, only a repeated request can succeed.
            supersedes_revision=revision and revision - retired,
            **more,
        )
    )
    said = f"{'Saved' if added.created else 'Already saved'} as {kind} {added.id}"
    displaced = f" To make room, these rules became facts: {', '.join(added.displaced)}."
    scoped = f", scope {added.scope} ({memory.SCOPE_MEANINGS[added.scope]})" if added.scope else ""
    rest = f"{displaced if added.displaced else ''}{_notices(added)}"
    return f"{said}, revision {added.revision}{scoped}.{rest}"


@runs
async def edit(use: Use, arguments: tools.Edit, **more: Any) -> str:
    if (arguments.content, arguments.kind, arguments.scope, arguments.tags) == (
        None,
    ) * 4 and not more:
        raise wrong("There is nothing to change.", "Give content, kind, scope or tags.")
    old = await _target(use, arguments.id)
    if arguments.revision > old.revision:
        message = f"{old.id} is at revision {old.revision}, not {arguments.revision}."
        raise Refusal("conflict", message, "Make your change to what is there.", current=old)
    # An earlier revision never comes back, so its edit can only be refused or be a repeat.
    if arguments.revision == old.revision:
        kind = arguments.kind or old.kind
        content = old.content if arguments.content is None else arguments.content
        new = _shown(kind, arguments.scope or old.scope, content, arguments.tags)
        also = f", with priority {more['priority']}" if "priority" in more else ""
        question = _asking(f"Change {old.kind} {old.id} to this{also}?", new, old)
        use.confirm(question, always=_standing(kind, old), revision=old.revision)
    edited = await use.write(
        memory.Edit(
            id=old.id,
            expected_revision=arguments.revision,
            content=arguments.content,
            kind=arguments.kind,
            scope=arguments.scope,
            tags=arguments.tags,
            session=use.session,
            cwd=use.cwd,
            **more,
        )
    )
    return f"{edited.id} is now at revision {edited.revision}.{_notices(edited)}"


@runs
async def forget(use: Use, arguments: tools.Forget) -> str:
    id = await use.memory_id(arguments.id, changing=True)
    forgotten = f"{id} is forgotten. `recall memory undo {id}` restores it."
    try:
        old = await use.read(memory.Get(id=id))
    except Refusal:
        # A deleted memory still has a history. One that never existed has none.
        await use.read(memory.History(id=id, limit=1))
        return forgotten
    question = _asking(f"Forget {old.kind} {old.id}?", _shown(old.kind, old.scope, old.content))
    use.confirm(question, always=_standing(old.kind), revision=old.revision)
    reason = await storable(use, arguments.reason)
    await use.write(memory.Delete(id=old.id, expected_revision=old.revision, reason=reason))
    return forgotten


async def _target(use: Use, typed: str) -> Memory:
    return await use.read(memory.Get(id=await use.memory_id(typed, changing=True)))


async def storable(use: Use, reason: str | None) -> str | None:
    """A session without retention may retire a memory, but its words on why are not kept."""
    try:
        kept = reason and (await use.read(retention.Get(session=use.session))).retained
    except Refusal as refusal:
        kept = refusal.kind == "not_found"
    return reason if kept else None


@runs
async def search(use: Use, arguments: tools.Search) -> str:
    offset, limit = arguments.offset or 0, arguments.limit or HITS
    if arguments.id and arguments.id.startswith(observations.ID_PREFIX):
        observed = await use.read(observations.GetObservation(id=arguments.id))
        return fence.block([quoting.observation(observed)])
    if arguments.id:
        named = await use.read(ids.Resolve(id=arguments.id))
        if named.kind == "session":
            asked = tools.Sessions(session=arguments.id, offset=offset, limit=arguments.limit)
            return await history.past_sessions(use, asked)
        found = await use.read(memory.Get(id=named.id))
        quoted = quoting.memory(found, quoting.part(found.content, offset))
        return quoting.in_parts(quoted, found.content, offset)
    session, cwd = (None, None) if arguments.all_projects else (use.session, use.cwd)
    if not arguments.query or arguments.query.isspace():
        page = {"session": session, "cwd": cwd, "limit": limit, "offset": offset}
        items, more = await _newest(use, arguments, page)
        return quoting.listing(items, offset, more=bool(more), empty="There are no such memories.")
    recalled = await use.read(
        recall.Recall(
            query=arguments.query,
            session=session,
            cwd=cwd,
            tags=arguments.tags or None,
            kinds=arguments.kinds or None,
            limit=min(offset + limit + 1, limits.RECALL_HITS_MAX),
            max_tokens=limits.INTEGER_MAX,
        )
    )
    return quoting.listing(
        [await _quoted(use, hit) for hit in recalled.hits[offset : offset + limit]],
        offset,
        more=len(recalled.hits) > offset + limit,
        empty="Nothing was found. Try other words, all_projects, or recall_sessions.",
    )


async def found_by(use: Use, asked: memory.Search) -> tuple[list[str], int | None]:
    saved = await use.read(asked)
    items = [quoting.memory(each, quoting.shortened(each.content)) for each in saved.hits]
    return items, saved.next_offset


async def _newest(
    use: Use, arguments: tools.Search, page: dict[str, Any]
) -> tuple[list[str], int | None]:
    kinds: list[Any] = arguments.kinds or []
    if {*kinds} <= {*get_args(memory.Kind)}:
        asked = memory.Search(tags=arguments.tags or None, kinds=kinds or None, **page)
        return await found_by(use, asked)
    if arguments.tags or not {*kinds} <= {*get_args(observations.DerivedKind)}:
        raise wrong("These kinds and tags cannot be listed together.", "Give a query.")
    drawn = await use.read(observations.ListObservations(kinds=kinds, **page))
    return list(map(quoting.observation, drawn.observations)), drawn.next_offset


async def _quoted(use: Use, hit: Hit) -> str:
    """A memory is shown with its revision, and so with that revision's text."""
    if is_remote(hit) or hit.support:
        return quoted_hit(hit)
    if not hit.id:
        return quoting.entry(hit, cited=False)
    found = await use.read(memory.Get(id=hit.id))
    current = hit.text.strip("… \n") in found.content
    text = hit.text if current else quoting.shortened(found.content)
    return quoting.memory(found, text, hit.labels)


def _notices(reply: memory.Added | Memory) -> str:
    return "".join(f" {notice}" for notice in reply.notices or ())


def _standing(kind: memory.Kind, old: Memory | None = None) -> bool:
    return kind != "fact" or (old is not None and old.kind != "fact")


def _asking(question: str, shown: str, old: Memory | None = None) -> str:
    replaced = ("It replaces:", _shown(old.kind, old.scope, old.content)) if old else ()
    return "\n".join((question, shown, *replaced))


def _shown(kind: str, scope: str, content: str, tags: list[str] | None = None) -> str:
    unseen = len(content) - _QUESTION_CHARS_MAX
    about = (
        f"{kind}, scope {scope}",
        f", tags {', '.join(tags) or 'none'}" if tags is not None else "",
        f", with {unseen} more characters than are shown here" if unseen > 0 else "",
    )
    return fence.item("".join(about), content[:_QUESTION_CHARS_MAX])
