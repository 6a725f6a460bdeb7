"""Why a file is as it is."""

import os
import re
from pathlib import Path

from cyclopts import App
from msgspec.structs import replace

from recalld_cli import connection, groups, options, output
from recalld_cli.options import Json, Limit, Offset
from recalld_protocol import worklog

# Compilers and editors put a column after the line.
_WITH_LINE = re.compile(r"(.+?):(\d+)(?:[:-]\d+)?:?")
_LINE_DIGITS_MAX = 9


def why(
    path: str,
    /,
    *,
    cwd: Path | None = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List the episodes that changed a file, newest first.

    Args:
        path: A file or a folder. PATH:LINE asks for one line.
        cwd: Where a relative path starts.
    """
    folder, name = options.absolute(cwd or Path()), os.path.expanduser(options.text_or_stdin(path))
    place = None if os.path.lexists(os.path.join(folder, name)) else _WITH_LINE.fullmatch(name)
    if not name:
        raise options.usage("The path is empty.", "Name a file, or . for this folder.")
    if place and not (len(place[2]) <= _LINE_DIGITS_MAX and int(place[2])):
        raise options.usage(f"There is no line {place[2]}.", "Lines are counted from 1.")
    params = worklog.Why(
        path=place[1] if place else name,
        line=int(place[2]) if place else None,
        cwd=folder,
        offset=offset,
        **options.given(limit=limit),
    )
    found = connection.call(params)
    if not (found.paths or cwd or os.path.isabs(name)):
        found = connection.call(replace(params, cwd=None))
        found.notices += ["Nothing here has that name, so these are from all projects."] * bool(
            found.hits
        )
    (output.print_json if json else _render)(found)


def _render(found: worklog.FileHistory) -> None:
    if blame := found.blame:
        commit = (blame.hash[:7], "cyan")
        output.say("Last changed by ", commit, f" on {output.when(blame.at)}: {blame.subject}\n")
    if not found.hits:
        output.warn("No recorded session changed it. `recall import` adds past sessions.")
    for notice in found.notices:
        output.warn(notice)
    output.episodes(found.hits)
    output.more(found.next_offset)
    if found.hits:
        output.note(f"`recall session show {found.hits[0].handle}` shows one in its exchange.")


def register(app: App) -> None:
    app.command(why, group=groups.MOST_USED)
