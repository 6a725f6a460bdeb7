"""Backups, exports, and what takes the space."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from cyclopts import App
from rich.filesize import decimal

from recalld_cli import connection, groups, options, output
from recalld_cli.options import Json, Moment
from recalld_protocol import archive
from recalld_protocol.errors import RecallError


def backup(folder: str, /, *, json: Json = False) -> None:
    """Copy the store while agents go on working. `recalld restore` puts the copy back.

    Args:
        folder: A new folder, outside the store.
    """
    if folder == "-":
        hint = "Name a new folder, or use `recall export -`."
        raise options.usage("A backup is a folder, and cannot go to standard output.", hint)
    path = options.absolute(Path(folder))
    connection.show(archive.Backup(path=path), json, lambda done: _render_copy(done, path))


def export(
    file: str,
    /,
    *,
    format: archive.ExportFormat | None = None,
    project: Path | None = None,
    kind: list[archive.ExportKind] | None = None,
    after: Moment = None,
    json: Json = False,
) -> None:
    """Write memories and sessions to a file, all unless narrowed. `recall import` reads it back.

    Args:
        file: A new file, outside the store, or `-` for standard output.
        format: `jsonl`, which is lossless, or `markdown` for reading, the default for `.md`.
        project: Only the project of this folder, without global memories.
        kind: Only this kind; may be repeated.
        after: Only memories changed and sessions active since then, such as monday or 2026-02-05.
    """
    narrowed = options.given(
        project=project and options.absolute(project), kinds=kind, after=options.moment(after)
    )
    chosen = format or ("markdown" if file.lower().endswith((".md", ".markdown")) else "jsonl")
    if file == "-":
        if json:
            raise options.usage("--json and `-` both need standard output.", "Leave one out.")
        if connection.is_for_a_model():
            message = "An export holds classified text, so it is not printed in an agent's shell."
            raise RecallError("privacy", message, "Name a file, or use your own terminal.")
        _export_to_stdout(chosen, narrowed)
        return
    path = options.absolute(Path(file))
    params = archive.Export(path=path, format=chosen, **narrowed)
    connection.show(params, json, lambda done: _render_copy(done, path))


def storage(*, json: Json = False) -> None:
    """Show what takes the store's space."""
    connection.show(archive.Storage(), json, _render_space)


def register(app: App) -> None:
    for command in (backup, export, storage):
        app.command(command, group=groups.DATA)


def _export_to_stdout(format: archive.ExportFormat, narrowed: dict[str, Any]) -> None:
    """The daemon writes only files. This one is removed first, since a reader may never finish."""
    with tempfile.TemporaryDirectory(prefix="recalld-export-") as folder:
        path = Path(folder, "standard-output")
        connection.call(archive.Export(path=str(path), format=format, **narrowed))
        with path.open("rb") as file:
            path.unlink()
            shutil.copyfileobj(file, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _render_copy(done: archive.Copied, path: str) -> None:
    output.say(f"Wrote {decimal(done.size_bytes)} to {path}, through commit {done.seq}.")


def _render_space(space: archive.Space) -> None:
    free = decimal(space.free_bytes)
    output.say(f"{space.store} takes {decimal(space.size_bytes)}; {free} are free.\n")
    output.table((name, decimal(size)) for name, size in space.parts.items())
    for heading, shares in (("project", space.projects), ("session", space.sessions)):
        if shares:
            output.say("")
            rows = ((share.name, f"{share.entries:,}", f"{share.chars:,}") for share in shares)
            output.table(rows, (heading, "entries", "characters"))
