"""Past sessions: searching them, listing them, skimming one and reading an entry."""

from datetime import UTC, datetime

import msgspec

from recalld.features.tools import quoting
from recalld.features.tools.use import Use, runs, wrong
from recalld_protocol import sessions, tools
from recalld_protocol.entries import Block, Hit, Image, Text, ToolCall, ToolResult

HITS = 10
SKIMMED_ENTRIES = 30
_SKIMMED_CHARS_MAX = 300


@runs
async def past_sessions(use: Use, arguments: tools.Sessions) -> str:
    offset = arguments.offset or 0
    if arguments.entry:
        if not arguments.session:
            raise wrong("An entry needs its session.", "Give both, as the citation has them.")
        read = await use.read(
            sessions.Read(session=arguments.session, entry=arguments.entry, limit=1)
        )
        text = _text(read.entries[0])
        quoted = _quoted(read.session, read.entries[0], quoting.part(text, offset))
        return quoting.in_parts(quoted, text, offset)
    cwd = None if arguments.all_projects or arguments.session else use.cwd
    if arguments.query or arguments.role or arguments.after or arguments.before:
        return await _search(use, arguments, cwd, offset)
    if arguments.session:
        return await _skim(use, arguments.session, arguments.limit or SKIMMED_ENTRIES, offset)
    listed = await use.read(sessions.List(cwd=cwd, limit=arguments.limit or HITS, offset=offset))
    items = [_described(each, own=each.id == use.session) for each in listed.sessions]
    return quoting.listing(
        items, offset, more=bool(listed.next_offset), empty="There are no such sessions."
    )


async def _search(use: Use, arguments: tools.Sessions, cwd: str | None, offset: int) -> str:
    found = await use.read(
        sessions.Search(
            query=arguments.query or "",
            mode=arguments.mode or "all",
            session=arguments.session or None,
            cwd=cwd,
            role=arguments.role,
            after=_moment(arguments.after),
            before=_moment(arguments.before),
            limit=arguments.limit or HITS,
            offset=offset,
        )
    )
    text = quoting.listing(
        [quoting.entry(hit) for hit in found.hits],
        offset,
        more=bool(found.next_offset),
        empty="Nothing was found. Try fewer words, the mode any, or all_projects.",
    )
    unfinished = "\nThe search ran out of time, so there may be more. Narrow it by date or session."
    return text if found.complete else text + unfinished


async def _skim(use: Use, session: str, limit: int, offset: int) -> str:
    read = await use.read(sessions.Read(session=session, limit=limit, offset=offset))
    items = [
        _quoted(read.session, each, quoting.shortened(_text(each), _SKIMMED_CHARS_MAX), path=False)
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
        "this session" if own else "live" if session.held else None,
    )
    return quoting.item(session.updated_at, about, quoting.shortened(session.name or ""))


def _quoted(
    session: sessions.Session, entry: sessions.StoredEntry, text: str, *, path: bool = True
) -> str:
    return quoting.entry(
        Hit(
            text=text,
            kind="entry",
            at=entry.at,
            session=session.id,
            entry=entry.id,
            role=entry.role,
            author=entry.author,
            harness=session.harness,
            path=session.path if path and entry.line else None,
            line=entry.line,
            context=session.extra_context,
            labels=[] if entry.active else ["abandoned"],
        )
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


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text) if text else None
    except ValueError:
        raise wrong("after and before must be dates.", "Write them as 2026-02-05.") from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)
