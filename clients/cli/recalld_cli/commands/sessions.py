"""Importing, reading and flushing sessions."""

import os
from pathlib import Path

import msgspec
from cyclopts import App, Group
from rich import progress

from recalld_cli import connection, harnesses, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit, Moment, Offset, Where
from recalld_protocol import entries, retention, sessions
from recalld_protocol.errors import RecallError

GROUP = Group("Sessions", sort_key=2)
commands = App(name="session", help="List, read, search and label recorded sessions.", group=GROUP)

_PROBLEMS_SHOWN = 10


def import_(*paths: Path, again: bool = False, json: Json = False) -> int:
    """Record transcripts or an export, and return when they are searchable.

    Args:
        paths: Files or folders. Without any, the harnesses' usual folders.
        again: Read each file from its start, and not only what it has gained.
    """
    usual = harnesses.transcript_folders()
    chosen = [options.absolute(path) for path in paths] or [
        path for path in usual if os.path.isdir(path)
    ]
    if not chosen:
        raise RecallError(
            "not_found",
            f"There are no transcripts in {', '.join(usual)}.",
            "Name a file or folder.",
        )
    result = import_with_progress(chosen, again=again)
    (output.print_json if json else render_import)(result)
    return 1 if result.failed_files else 0


def import_with_progress(paths: list[str], *, again: bool = False) -> sessions.Imported:
    columns = (
        "Importing",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=output.stderr, transient=True, disable=not output.stderr.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        return connection.call(
            sessions.Import(paths=paths, progress=True, again=again),
            lambda step: bar.update(task, completed=step.done_bytes, total=step.total_bytes),
        )


def flush(session: str | None = None, /, *, again: bool = False, json: Json = False) -> int:
    """Hand one session's pending entries to recall now, or every session's.

    Args:
        again: Also apply the present filters to what was flushed under others.
    """

    def render(flushed: sessions.Flushed) -> None:
        count = output.counted(flushed.sessions, "session")
        output.say(f"Flushed {output.entries(flushed.entries)} of {count}.")
        for reason in flushed.blocked:
            output.warn(reason)

    return 1 if show(sessions.Flush(session=session, again=again), json, render).blocked else 0


@commands.command(name="list")
def list_sessions(
    *,
    here: bool = False,
    harness: str | None = None,
    pending: bool = False,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List sessions, the last active first.

    Args:
        here: Only those of the current folder's project.
        harness: Only those of this harness.
        pending: Only those with entries that are not flushed.
    """

    def render(found: sessions.Sessions) -> None:
        if found.sessions:
            _render_sessions(*found.sessions)
        else:
            output.warn("No sessions. `recall import` records past ones.")
        output.more(found.next_offset)

    where = options.place(Where(here=here))
    show(
        sessions.List(
            harness=harness, pending=pending, offset=offset, **where, **options.given(limit=limit)
        ),
        json,
        render,
    )


@commands.command(name="show", alias="read")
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
    """Read a session in full.

    Args:
        entry: Start at this entry.
        active: Leave out abandoned branches.
    """

    def render(found: sessions.Transcript) -> None:
        for each in found.entries:
            cited = f"{each.id}, line {each.line}" if each.line else each.id
            state = "" if each.active else "  [abandoned]"
            output.say(
                (output.when(each.at), "green"),
                f"  {each.author or each.role}  ",
                (cited, "cyan"),
                (state, "yellow"),
            )
            output.indented("\n".join(map(_block_text, each.blocks)))
        output.more(found.next_offset)

    show(
        sessions.Read(
            session=session,
            entry=entry,
            active_only=active,
            offset=offset,
            **options.given(limit=limit),
        ),
        json,
        render,
    )


@commands.command
def search(
    *query: str,
    mode: sessions.SearchMode = "literal",
    role: entries.Role | None = None,
    after: Moment = None,
    before: Moment = None,
    where: Where | None = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Search every entry as evidence: all branches, flushed or not."""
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
        after=options.moment(after),
        before=options.moment(before),
        offset=offset,
        **options.given(limit=limit),
        **options.place(where),
    )
    show(params, json, render)


@commands.command
def rename(session: str, name: str, /, *, json: Json = False) -> None:
    """Give a session a name."""
    show(sessions.Update(session=session, name=name), json, _render_sessions)


@commands.command
def tag(session: str, /, *tags: str, json: Json = False) -> None:
    """Replace a session's tags."""
    show(sessions.Update(session=session, tags=list(tags)), json, _render_sessions)


@commands.command
def context(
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
    show(sessions.Update(session=session, extra_context=given), json, render)


@commands.command
def preview(session: str, /, *, json: Json = False) -> None:
    """Show what a flush would hand to recall, and what the filters would leave out."""

    def render(found: retention.Outlook) -> None:
        output.table(
            [
                (p.role, p.kind, p.tool, p.entries, p.chars, "kept" if p.kept else "left out")
                for p in found.portions
            ],
            ("ROLE", "KIND", "TOOL", "ENTRIES", "CHARACTERS", ""),
        )
        output.say(f"Pending: {output.entries(found.pending)}.")
        if found.outdated:
            output.warn("Its last flush had other filters. `recall flush --again` applies these.")
        if found.blocked:
            output.warn(found.blocked)

    show(retention.Preview(session=session), json, render)


@commands.command
def exclude(session: str, /, *, json: Json = False) -> None:
    """Keep a session, and the facts and pins saved in it, out of recall. Nothing is erased."""
    show(sessions.Update(session=session, excluded=True), json, _render_sessions)


@commands.command
def include(session: str, /, *, json: Json = False) -> None:
    """Let recall draw on an excluded session again."""
    show(sessions.Update(session=session, excluded=False), json, _render_sessions)


@commands.command
def detach(session: str, /, *, json: Json = False) -> None:
    """Free a session from its project's local name, and return it to its folder's project."""
    show(sessions.Update(session=session, detach=True), json, _render_sessions)


def register(app: App) -> None:
    app.command(import_, name="import", group=GROUP)
    app.command(flush, group=GROUP)
    app.command(commands)


def render_import(result: sessions.Imported) -> None:
    known = f"; {result.known_entries:,} were already known" if result.known_entries else ""
    files = output.counted(result.files, "file")
    memories = f"{output.counted(result.memories, 'memory', 'memories')} and " * bool(
        result.memories
    )
    output.say(f"Imported {memories}{output.entries(result.entries)} from {files}{known}.")
    left_out = {
        "unknown line": result.unknown_lines,
        "broken line": result.broken_lines,
        "unfinished last line": result.unfinished_lines,
        "other file": result.skipped_files,
        "unreadable file": result.failed_files,
    }
    if listed := [output.counted(count, name) for name, count in left_out.items() if count]:
        output.warn(f"Left out: {', '.join(listed)}.")
    if result.unretained_entries:
        kept_out = output.entries(result.unretained_entries)
        output.warn(f"Retention kept out {kept_out}, or a purge did: see `recall retain --help`.")
    for problem in result.problems[:_PROBLEMS_SHOWN]:
        output.warn(
            f"  {problem.path}{f':{problem.line}' if problem.line else ''}: {problem.cause}"
        )
    if len(result.problems) > _PROBLEMS_SHOWN:
        output.warn("  and more.")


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
                each.name or "",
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
                s.branch,
                notes(s),
            )
            for s in shown
        ],
        ("SESSION", "HARNESS", "LAST ENTRY", "ENTRIES", "PENDING", "PROJECT", "BRANCH", ""),
    )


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
