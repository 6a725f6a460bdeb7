"""Importing transcripts and exports."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from cyclopts import App
from rich import progress

import recalld_harnesses as harnesses
from recalld_cli import connection, groups, options, output, terminal
from recalld_cli.commands.lessons import suggest_lessons
from recalld_cli.commands.projects import suggest_merges
from recalld_cli.options import Json
from recalld_protocol import admin, sessions
from recalld_protocol.errors import RecallError

_PROBLEMS_SHOWN = 10
_PASSAGES_WORTH_A_NOTE = 1000


def import_(*paths: str, again: bool = False, json: Json = False) -> int:
    """Record transcripts, Markdown notes or an export, and return when they are searchable.

    Args:
        paths: Files, folders or `-` for stdin. Without any, the harnesses' usual folders.
        again: Read each file from its start, and not only what it has gained.
    """
    kept = ((*each.transcript_folders(), *each.notes.folders()) for each in harnesses.every())
    usual = list(dict.fromkeys(folder for own in kept for folder in own))
    chosen = [path if path == "-" else options.absolute(Path(path)) for path in paths] or [
        path for path in usual if os.path.exists(path)
    ]
    if not chosen:
        raise RecallError(
            "not_found",
            f"There are no transcripts in {', '.join(usual)}.",
            "Name a file or folder.",
        )
    result = (_import_with_stdin if "-" in chosen else import_with_progress)(chosen, again=again)
    (output.print_json if json else render_import)(result)
    if result.entries and not json:
        _note_embedding()
        suggest_merges()
        suggest_lessons()
    return 1 if result.failed_files else 0


def import_with_progress(paths: list[str], *, again: bool = False) -> sessions.Imported:
    columns = (
        "Importing",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=terminal.stderr, transient=True, disable=not terminal.stderr.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        return connection.call(
            sessions.Import(paths=paths, progress=True, again=again),
            lambda step: bar.update(task, completed=step.done_bytes, total=step.total_bytes),
        )


def _note_embedding() -> None:
    health = connection.call(admin.Status())
    if health.to_embed >= _PASSAGES_WORTH_A_NOTE:
        output.note(
            f"Search works now, and gets better as {health.to_embed:,} passages are embedded"
            f"{output.time_left(health.embedding_seconds)}. `recall status` shows the progress."
        )


def _import_with_stdin(paths: list[str], *, again: bool) -> sessions.Imported:
    """The daemon reads only files."""
    with tempfile.NamedTemporaryFile(prefix="standard-input-", suffix=".jsonl") as file:
        try:
            shutil.copyfileobj(sys.stdin.buffer, file)
            file.flush()
        except OSError as error:
            message = f"Standard input cannot be copied to {file.name}: {error.strerror}."
            raise RecallError("storage", message, "Set TMPDIR, or name a file.") from error
        named = [file.name if path == "-" else path for path in dict.fromkeys(paths)]
        return import_with_progress(named, again=again)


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


def register(app: App) -> None:
    app.command(import_, name="import", group=groups.MOST_USED)
