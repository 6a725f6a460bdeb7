"""Listing, reading, searching and labelling sessions."""

from typing import Annotated

import msgspec
from cyclopts import App

from recalld_cli import groups, ids, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit, Moment, Offset, Project, Where
from recalld_protocol import entries, sessions

_BRANCH_CHARS = 24

commands = App(
    name="session", help="List, read, search and label recorded sessions.", group=groups.SESSIONS
)


@commands.command(name="list")
def list_sessions(
    *,
    project: Project | None = None,
    harness: str | None = None,
    pending: bool = False,
    subagents: bool = False,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List sessions, the last active first.

    Args:
        harness: Only those of this harness.
        pending: Only those with entries that are not flushed, subagents' included.
        subagents: Also those of subagents.
    """

    def render(found: sessions.Sessions) -> None:
        if found.sessions:
            _render_sessions(*found.sessions)
        else:
            output.warn("No sessions. `recall import` records past ones.")
        output.more(found.next_offset)

    where = options.place(project)
    show(
        sessions.List(
            harness=harness,
            pending=pending,
            subagents=subagents or pending,
            offset=offset,
            **where,
            **options.given(limit=limit),
        ),
        json,
        render,
    )


@commands.command(name="show")
def read(
    session: str,
    /,
    *,
    entry: str | None = None,
    active: bool = False,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Read a session in full, or follow the handle of a hit.

    Args:
        session: An id, or its start. A handle shows that entry with its request and conclusion.
        entry: Start at this entry, given by its id or its handle.
        active: Leave out abandoned branches.
    """
    named = ids.place(session)
    # With any way of paging, a handle is only where to start.
    followed = None if entry or limit or offset else named.handle

    def render(found: sessions.Transcript) -> None:
        if followed:
            _render_exchange(found, followed)
            return
        _render_heading(found.session)
        for each in found.entries:
            _render_entry(each)
        output.more(found.next_offset)

    show(
        sessions.Read(
            session=named.id,
            entry=entry or named.handle,
            exchange=bool(followed),
            active_only=active,
            offset=offset,
            **options.given(limit=limit),
        ),
        json,
        render,
    )


@commands.command
def search(
    *query: Annotated[str, options.FREE_TEXT],
    mode: sessions.SearchMode = "literal",
    role: entries.Role | None = None,
    after: Moment = None,
    before: Moment = None,
    where: Where | None = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Search every entry as evidence: all branches, flushed or not.

    Args:
        query: The text or words to find.
        mode: Match the exact text (the default), any word, all words, or the words in a row.
        role: Only what this role said.
    """
    text = " ".join(query)

    def render(found: sessions.Evidence) -> None:
        output.hits(found.hits, text)
        if not found.complete:
            output.warn(
                "The search ran out of time, so there may be more. Narrow it, or use --mode all."
            )
        elif not found.hits:
            output.warn(
                "No entry matches." + " --mode any looks for single words." * (mode != "any")
            )
        output.more(found.next_offset)

    params = sessions.Search(
        query=text,
        mode=mode,
        role=role,
        **options.period(after, before),
        offset=offset,
        **options.given(limit=limit),
        **options.place(where),
    )
    show(params, json, render)


@commands.command
def rename(session: str, name: str, /, *, json: Json = False) -> None:
    """Give a session a name."""
    show(
        sessions.Update(session=ids.session(session, changing=True), name=name),
        json,
        _render_sessions,
    )


@commands.command
def tag(session: str, /, *tags: str, json: Json = False) -> None:
    """Replace a session's tags."""
    show(
        sessions.Update(session=ids.session(session, changing=True), tags=list(tags)),
        json,
        _render_sessions,
    )


@commands.command
def extra_context(
    session: str, text: str | None = None, /, *, unset: bool = False, json: Json = False
) -> None:
    """Show or set a session's extra context: a caveat that goes with all recalled from it.

    Args:
        text: The caveat. "" says that the session needs none.
        unset: Take back that it was ever given.
    """

    def render(found: sessions.Session) -> None:
        unsaid = "It is not set." if found.extra_context is None else "It needs none."
        output.say(found.extra_context or unsaid)

    given = msgspec.UNSET if text is None and not unset else text
    show(
        sessions.Update(session=ids.session(session, changing=True), extra_context=given),
        json,
        render,
    )


@commands.command
def exclude(session: str, /, *, json: Json = False) -> None:
    """Keep a session, and the facts and pins saved in it, out of recall. Nothing is erased."""
    show(
        sessions.Update(session=ids.session(session, changing=True), excluded=True),
        json,
        _render_sessions,
    )


@commands.command
def include(session: str, /, *, json: Json = False) -> None:
    """Let recall draw on an excluded session again."""
    show(
        sessions.Update(session=ids.session(session, changing=True), excluded=False),
        json,
        _render_sessions,
    )


@commands.command
def detach(session: str, /, *, json: Json = False) -> None:
    """Free a session from its project's local name, and return it to its folder's project."""
    show(
        sessions.Update(session=ids.session(session, changing=True), detach=True),
        json,
        _render_sessions,
    )


def register(app: App) -> None:
    app.command(commands)


def _shortened(branch: str) -> str:
    """One long name would push every title off the screen."""
    return branch if len(branch) <= _BRANCH_CHARS else f"{branch[: _BRANCH_CHARS - 1]}…"


def _render_sessions(*shown: sessions.Session) -> None:
    def notes(each: sessions.Session) -> str:
        states = [
            state
            for state, holds in (
                ("live", each.held),
                ("subagent", each.subagent),
                ("excluded", each.excluded),
            )
            if holds
        ]
        return " ".join(
            (
                *(f"[{state}]" for state in states),
                *(f"#{tag}" for tag in each.tags),
                each.title or "",
            )
        )

    output.table(
        [
            (
                s.id,
                s.harness,
                output.when(s.updated_at),
                s.entries,
                s.pending,
                s.project,
                s.branch and _shortened(s.branch),
                notes(s),
            )
            for s in shown
        ],
        ("SESSION", "HARNESS", "LAST ENTRY", "ENTRIES", "PENDING", "PROJECT", "BRANCH", "TITLE"),
    )


def _render_heading(session: sessions.Session) -> None:
    about = filter(None, (session.harness, session.title, session.path))
    output.say(("Session ", "bold"), (session.id, "cyan"), *(f"  {each}" for each in about))
    if session.extra_context:
        output.say((f"note: {session.extra_context}", "dim"))


def _render_exchange(found: sessions.Transcript, handle: str) -> None:
    _render_heading(found.session)
    for each in found.entries:
        output.say("")
        _render_entry(each, sessions.shown_chars(each, handle))
    output.say("")
    output.say((f"Read on: recall session show {found.entries[0].handle} -n 30", "dim"))


def _render_entry(entry: sessions.StoredEntry, chars: int | None = None) -> None:
    cited = f"{entry.id}, line {entry.line}" if entry.line else entry.id
    output.say(
        (output.when(entry.at), "green"),
        f"  {entry.author or entry.role}  ",
        (entry.handle or "", "cyan"),
        (f"  {cited}", "dim"),
        ("" if entry.active else "  [abandoned]", "yellow"),
    )
    text = "\n".join(map(_block_text, entry.blocks))
    if chars is None or len(text) <= chars:
        output.indented(text)
    else:
        output.indented(f"{text[:chars]}…")
        output.say((f"  In full: recall session show {entry.handle} -n 1", "dim"))


def _block_text(block: entries.Block) -> str:
    match block:
        case entries.Text():
            return block.text
        case entries.ToolCall():
            return f"[call {block.name}] {msgspec.json.encode(block.arguments).decode()}"
        case entries.ToolResult():
            return f"[{'error' if block.is_error else 'result'}] {block.text}"
        case entries.Image():
            return f"[{block.media_type}, {block.size_bytes:,} bytes]"
    return f"[{type(block).__name__.lower()}] {block.text}"
