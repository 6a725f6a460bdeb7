"""Past sessions: searching them, listing them, skimming one and reading an entry."""

from datetime import UTC, datetime

import msgspec

from recalld.core.text import fence
from recalld.features.recap.questions import asks_for_recap
from recalld.features.tools import quoting
from recalld.features.tools.use import Use, runs, wrong
from recalld.features.why.questions import file_asked_about
from recalld_protocol import ids, limits, moments, recall, sessions, times, tools
from recalld_protocol.entries import Block, Hit, Image, Text, ToolCall, ToolResult

HITS = 10
SKIMMED_ENTRIES = 30
_SKIMMED_CHARS_MAX = 300
_SKIMMED_BEFORE = 5


@runs
async def past_sessions(use: Use, arguments: tools.Sessions) -> str:
    offset, typed = arguments.offset or 0, arguments.session or arguments.entry
    named = await use.read(ids.Resolve(id=typed, kind="session")) if typed else None
    if named and arguments.entry and arguments.session:
        return await _entry(use, named.id, arguments.entry, offset)
    searching = arguments.query or arguments.role or arguments.after or arguments.before
    if named and named.handle and (arguments.entry or not searching):
        if offset:
            return await _entry(use, named.id, named.handle, offset)
        return await _exchange(use, named.id, named.handle)
    if arguments.entry:
        raise wrong("An entry needs its session.", "Give both, or a result's handle as session.")
    cwd = None if arguments.all_projects or named else use.cwd
    plain = arguments.query and not (named or arguments.mode or arguments.role)
    if plain and (listed := await _listed(use, arguments, cwd)):
        return listed
    if searching:
        return await _search(use, arguments, named.id if named else None, cwd)
    if named:
        return await _skim(use, named.id, arguments.limit or SKIMMED_ENTRIES, offset)
    return await _list(use, arguments, cwd)


async def _entry(use: Use, session: str, entry: str, offset: int) -> str:
    read = await use.read(sessions.Read(session=session, entry=entry, limit=1))
    text = _text(read.entries[0])
    quoted = _quoted(read.session, read.entries[0], quoting.part(text, offset))
    return quoting.in_parts(quoted, text, offset)


async def _exchange(use: Use, session: str, handle: str) -> str:
    read = await use.read(sessions.Read(session=session, entry=handle, exchange=True))
    items, steps = [_described(read.session, own=session == use.session)], []
    for each in read.entries:
        text, chars = _text(each), sessions.shown_chars(each, handle)
        items.append(_quoted(read.session, each, quoting.shortened(text, chars), cited=False))
        if len(text) > chars:
            steps.append(f"- the rest of {each.handle}: session {each.handle}, offset {chars}")
    start = max(0, read.earlier - _SKIMMED_BEFORE)
    steps.append(f"- the steps around it: session {session}, offset {start}")
    return "\n".join((fence.block(items), "To read on, call recall_sessions for", *steps))


async def _list(use: Use, arguments: tools.Sessions, cwd: str | None) -> str:
    offset, subagents = arguments.offset or 0, bool(arguments.subagents)
    listed = await use.read(
        sessions.List(cwd=cwd, subagents=subagents, limit=arguments.limit or HITS, offset=offset)
    )
    items = [_described(each, own=each.id == use.session) for each in listed.sessions]
    text = quoting.listing(
        items, offset, more=bool(listed.next_offset), empty="There are no such sessions."
    )
    return text if subagents else f"Subagents are listed only with subagents true.\n{text}"


async def _listed(use: Use, arguments: tools.Sessions, cwd: str | None) -> str | None:
    """Nobody said the words of "which sessions touched PATH?", but recall can answer it."""
    query, offset = arguments.query or "", arguments.offset or 0
    period = times.find(query, datetime.now(UTC).astimezone().date())
    rest = period.rest if period else query
    if not (file_asked_about(rest) or (period and asks_for_recap(rest))):
        return None
    after, before = moments.between(
        arguments.after or None, arguments.before or None, datetime.now(UTC), UTC
    )
    end = offset + (arguments.limit or HITS)
    asked = recall.Recall(
        query=query,
        cwd=cwd,
        after=after,
        before=before,
        kinds=["entry"],
        limit=min(end + 1, limits.RECALL_HITS_MAX),
        max_tokens=limits.INTEGER_MAX,
    )
    hits = (await use.read(asked)).hits
    items = [quoting.entry(hit, cited=False) for hit in hits[offset:end]]
    return quoting.listing(items, offset, more=len(hits) > end, empty="Nothing was found.")


async def _search(use: Use, arguments: tools.Sessions, session: str | None, cwd: str | None) -> str:
    offset = arguments.offset or 0
    after, before = moments.between(
        arguments.after or None, arguments.before or None, datetime.now(UTC), UTC
    )
    found = await use.read(
        sessions.Search(
            query=arguments.query or "",
            mode=arguments.mode or "all",
            session=session,
            cwd=cwd,
            role=arguments.role,
            after=after,
            before=before,
            limit=arguments.limit or HITS,
            offset=offset,
        )
    )
    text = quoting.listing(
        [quoting.entry(hit) for hit in found.hits],
        offset,
        more=bool(found.next_offset),
        empty="Nothing was found. Try fewer words, or add mode any or all_projects true.",
    )
    unfinished = "\nThe search ran out of time, so there may be more. Narrow it by date or session."
    return text if found.complete else text + unfinished


async def _skim(use: Use, session: str, limit: int, offset: int) -> str:
    read = await use.read(sessions.Read(session=session, limit=limit, offset=offset))
    items = [
        _quoted(read.session, each, quoting.shortened(_text(each), _SKIMMED_CHARS_MAX), cited=False)
        for each in read.entries
    ]
    return quoting.listing(
        items, offset, more=bool(read.next_offset), empty="There are no such entries."
    )


def _described(session: sessions.Session, *, own: bool) -> str:
    about = (
        session.harness,
        f"session {session.id}",
        f"{session.entries} entries",
        session.cwd,
        session.branch and f"branch {session.branch}",
        "subagent" if session.subagent else None,
        "this session" if own else "live" if session.held else None,
    )
    return quoting.item(session.updated_at, about, quoting.shortened(session.title or ""))


def _quoted(
    session: sessions.Session, entry: sessions.StoredEntry, text: str, *, cited: bool = True
) -> str:
    return quoting.entry(
        Hit(
            text=text,
            kind="entry",
            at=entry.at,
            session=session.id,
            entry=entry.id,
            handle=entry.handle,
            role=entry.role,
            author=entry.author,
            harness=session.harness,
            path=session.path if entry.line else None,
            line=entry.line,
            context=session.extra_context,
            labels=[] if entry.active else ["abandoned"],
        ),
        cited=cited,
    )


def _text(entry: sessions.StoredEntry) -> str:
    return "\n".join(map(_spelled, entry.blocks))


def _spelled(block: Block) -> str:
    if isinstance(block, Text):
        return block.text
    if isinstance(block, Image):
        return f"({block.media_type})"
    if isinstance(block, ToolCall):
        return f"(call of {block.name}) {msgspec.json.encode(block.arguments).decode()}"
    if isinstance(block, ToolResult):
        return (
            f"({'error' if block.is_error else 'result'} of {block.name or 'a tool'}) {block.text}"
        )
    return f"({block.__struct_config__.tag}) {block.text}"
