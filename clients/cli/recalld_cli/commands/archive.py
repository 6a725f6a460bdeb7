"""Backups, exports, and what takes the space."""

from pathlib import Path

from cyclopts import App
from rich.filesize import decimal

from recalld_cli import connection, groups, options, output
from recalld_cli.options import Json
from recalld_protocol import archive


def backup(folder: Path, /, *, json: Json = False) -> None:
    """Copy the store while agents go on working. `recalld restore` puts the copy back.

    Args:
        folder: A new folder, outside the store.
    """
    path = options.absolute(folder)
    connection.show(archive.Backup(path=path), json, lambda done: _render_copy(done, path))


def export(
    file: Path, /, *, format: archive.ExportFormat | None = None, json: Json = False
) -> None:
    """Write all memories and sessions to a file. `recall import` reads it back.

    Args:
        file: A new file, outside the store.
        format: `jsonl`, which is lossless, or `markdown` for reading, the default for `.md`.
    """
    path = options.absolute(file)
    chosen = format or ("markdown" if file.suffix.lower() in (".md", ".markdown") else "jsonl")
    params = archive.Export(path=path, format=chosen)
    connection.show(params, json, lambda done: _render_copy(done, path))


def storage(*, json: Json = False) -> None:
    """Show what takes the store's space."""
    connection.show(archive.Storage(), json, _render_space)


def register(app: App) -> None:
    for command in (backup, export, storage):
        app.command(command, group=groups.DATA)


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
