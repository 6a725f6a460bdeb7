"""The other tools' names and arguments, passed on to recalld's own tools and methods."""

import dataclasses
from typing import Any, get_args

from recalld.features.memory.constraints import check_expectations
from recalld.features.tools import artifacts, history, live, memories, quoting, reflect_tool
from recalld.features.tools.use import Use, runs, wrong
from recalld_protocol import aliases, limits, memory, recall, reflection, sessions, tools
from recalld_protocol.entries import HitKind
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

_PAGE = 20


@runs
async def memoria_add(use: Use, arguments: aliases.MemoriaAdd) -> str:
    kind: memory.Kind = "rule" if arguments.store == "hot" else "fact"
    saved = tools.Remember(
        content=arguments.content, kind=kind, scope="global", tags=arguments.tags
    )
    return await memories.remember(use, saved, priority=arguments.priority, source=arguments.source)


@runs
async def memoria_edit(use: Use, arguments: aliases.MemoriaEdit) -> str:
    id = aliases.memory_id(arguments.id)
    old = await _expected(use, id, arguments.expected_revision, arguments.expected_content)
    edit = tools.Edit(id=id, revision=old.revision, content=arguments.content, tags=arguments.tags)
    more = {"priority": arguments.priority, "source": arguments.source}
    return await memories.edit(use, edit, **{k: v for k, v in more.items() if v is not None})


@runs
async def memoria_delete(use: Use, arguments: aliases.MemoriaDelete) -> str:
    id = aliases.memory_id(arguments.id)
    await _expected(use, id, arguments.expected_revision, arguments.expected_content)
    return await memories.forget(use, tools.Forget(id=id))


@runs
async def memoria_search(use: Use, arguments: aliases.MemoriaSearch) -> str:
    if arguments.id:
        one = tools.Search(id=aliases.memory_id(arguments.id), offset=arguments.text_offset)
        return await memories.search(use, one)
    asked = memory.Search(
        query=arguments.query or "",
        mode=arguments.mode or "any",
        tags=arguments.tags or None,
        session=use.session,
        cwd=use.cwd,
        limit=arguments.limit or _PAGE,
        offset=arguments.offset or 0,
    )
    return await _listed(use, asked)


@runs
async def memoria_sessions(use: Use, arguments: aliases.MemoriaSessions) -> str:
    if arguments.action == "read":
        session, entry = await _cited(use, arguments.path, arguments.line)
        asked = tools.Sessions(session=session, entry=entry, offset=arguments.text_offset)
    else:
        asked = tools.Sessions(
            query=arguments.query,
            mode=arguments.mode or "literal",
            role="tool" if arguments.role == "toolResult" else arguments.role,
            after=arguments.after,
            before=arguments.before,
            all_projects=True,
            limit=arguments.limit or _PAGE,
            offset=arguments.offset,
        )
    return await history.past_sessions(use, asked)


@runs
async def hindsight_retain(use: Use, arguments: aliases.HindsightRetain) -> str:
    saved = tools.Remember(content=arguments.content, tags=arguments.tags)
    return await memories.remember(use, saved, source=aliases.source_of(arguments.metadata))


@runs
async def hindsight_recall(use: Use, arguments: aliases.HindsightRecall) -> str:
    # Without model jobs there are no such types, only what they would be drawn from.
    kinds: list[HitKind] | None = [*arguments.types, "fact", "entry"] if arguments.types else None
    asked = recall.Recall(budget=arguments.budget, kinds=kinds, **_question(use, arguments))
    return (await use.read(asked)).text or "Nothing was found."


@runs
async def hindsight_reflect(use: Use, arguments: aliases.HindsightReflect) -> str:
    budget, wait_ms = arguments.budget or "low", reflect_tool.WAIT_MS
    asked = reflection.Reflect(budget=budget, wait_ms=wait_ms, **_question(use, arguments))
    return (await use.read(asked)).text


@runs
async def hindsight_set(use: Use, arguments: aliases.HindsightSetExtraContext) -> str:
    return await live.this_session(use, tools.Session(extra_context=arguments.text.strip()))


@runs
async def hindsight_get(use: Use, arguments: aliases.HindsightGetExtraContext) -> str:
    return await live.this_session(use, tools.Session())


@runs
async def artifact_search(use: Use, arguments: aliases.ContextArtifactSearch) -> str:
    asked = tools.Artifact(artifact=arguments.artifactId, query=arguments.query)
    return await artifacts.artifact(use, asked)


@runs
async def persistence(use: Use, arguments: aliases.ContextPersistence) -> str:
    subject, _, verb = arguments.action.partition("_")
    kind: memory.Kind = "fact" if subject == "memory" else "pin"
    if verb.startswith("source"):
        raise wrong("Sources are the user's to choose.", "They can run `recall session exclude`.")
    if verb in ("list", "find"):
        asked = memory.Search(
            query=arguments.query or "",
            kinds=[kind],
            statuses=list(get_args(memory.Status)[:-1]) if arguments.activeOnly is False else None,
            session=use.session,
            cwd=use.cwd,
            limit=arguments.maxResults or _PAGE,
        )
        return await _listed(use, asked)
    if verb not in ("add", "supersede") and tools.Forget.tool not in use.switched_on:
        raise Refusal("forbidden", "The user has switched off forgetting.", "Leave it to them.")
    # As in DS4, the user confirms every change.
    use = dataclasses.replace(use, confirms_all=True)
    old = None if verb == "add" else await _target(use, arguments)
    if old and verb == "unpin":
        return await memories.forget(use, tools.Forget(id=old.id, reason=arguments.reason))
    if old and verb != "supersede":
        return await _retire(use, old, verb, arguments.reason)
    saved = tools.Remember(
        content=arguments.content or "",
        kind=kind,
        scope=None if old else arguments.scope or "session",
        supersedes=old.id if old else None,
    )
    level = arguments.classification or "normal"
    return await memories.remember(use, saved, key=arguments.key, classification=level)


async def _listed(use: Use, asked: memory.Search) -> str:
    items, more = await memories.found_by(use, asked)
    return quoting.listing(items, asked.offset, more=bool(more), empty="Nothing was found.")


async def _retire(use: Use, old: Memory, verb: str, reason: str | None) -> str:
    shown = quoting.memory(old, quoting.shortened(old.content))
    use.confirm(f"{verb.capitalize()} this?\n{shown}", always=True, revision=old.revision)
    change = memory.Expire if verb == "expire" else memory.Invalidate
    reason = await memories.storable(use, reason)
    retired = await use.write(change(id=old.id, expected_revision=old.revision, reason=reason))
    return f"{retired.id} is now {retired.status}."


async def _target(use: Use, arguments: aliases.ContextPersistence) -> Memory:
    revision = arguments.targetRevision or ""
    if not arguments.id or not revision.isdecimal():
        raise wrong("This needs an id and a targetRevision.", "A listing shows both.")
    return await _expected(use, arguments.id, int(revision), None)


async def _expected(use: Use, id: str, revision: int | None, content: str | None) -> Memory:
    found = await use.read(memory.Get(id=id))
    check_expectations(found, revision, content)
    return found


def _question(
    use: Use, arguments: aliases.HindsightRecall | aliases.HindsightReflect
) -> dict[str, Any]:
    return {
        "query": arguments.query,
        "session": use.session,
        "cwd": use.cwd,
        "tags": arguments.tags or None,
        "tags_match": arguments.tagsMatch or "any",
    }


async def _cited(use: Use, path: str | None, line: int | None) -> tuple[str, str]:
    """The session and the entry at a transcript's line."""
    if not path or not line:
        raise wrong("Reading needs a path and a line.", "Give both, as a citation has them.")
    offset: int | None = 0
    session = None
    while not session and offset is not None:
        page = await use.read(sessions.List(limit=limits.PAGE_ITEMS_MAX, offset=offset))
        session = next((each.id for each in page.sessions if each.path == path), None)
        offset = page.next_offset
    offset = 0
    while session and offset is not None:
        read = await use.read(sessions.Read(session=session, offset=offset))
        if entry := next((each.id for each in read.entries if each.line == line), None):
            return session, entry
        offset = read.next_offset
    raise Refusal("not_found", f"No entry is recorded at {quoting.shortened(path)}:{line}.", "")
