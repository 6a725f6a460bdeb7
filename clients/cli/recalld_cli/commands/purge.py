"""Erasure."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from msgspec.structs import replace

from recalld_cli import asking, connection, groups, options, output
from recalld_cli.options import Json, Moment
from recalld_protocol.purge import Purge, Purged


def purge(
    *,
    memory: str | None = None,
    session: str | None = None,
    project: Path | None = None,
    before: Moment = None,
    text: Annotated[str | None, options.FREE_TEXT] = None,
    dry_run: bool = False,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    json: Json = False,
) -> int:
    """Erase for good, from every file of the store. It shows what would go, and asks first.

    Args:
        memory: A memory, with its history.
        session: A session, with its copies in forks and the memories saved from it.
        project: The project of this folder.
        before: All that was said or saved before this date.
        text: This text, wherever it occurs. `-` reads it from stdin, to keep it out of `ps`.
        dry_run: Only show what would go.
        yes: Do not ask.
    """
    params = Purge(
        memory=memory,
        session=session,
        project=options.absolute(project) if project else None,
        before=options.moment(before),
        text=text and options.text_or_stdin(text),
    )
    if dry_run or not yes:
        found = connection.call(replace(params, preview=True))
        if json:
            output.print_json(found)
        else:
            output.say(f"This would erase {'text in ' * bool(text)}{amount(found)}.")
            for path in found.removed_files:
                output.say(f"It would remove {path}, which was set aside.")
            for copy in found.unreachable:
                output.say(copy)
        if dry_run:
            return 0
        if json or not asking.offer("Erase it? That cannot be undone."):
            output.warn("Nothing was erased. --yes erases without asking.")
            return 1
    done = erase(params, quiet=json)
    if json:
        output.print_json(done)
    return 1 if done.remaining else 0


def erase(params: Purge, *, quiet: bool) -> Purged:
    with output.stderr.status("Erasing. A large store takes a minute or more."):
        done = connection.call(params)
    if not quiet:
        output.say(f"Erased {'text in ' * bool(params.text)}{amount(done)}.")
        for copy in done.unreachable:
            output.warn(copy)
        for path in done.remaining:
            output.warn(f"It still occurs in {path}: as part of an id, a setting or the format.")
    return done


def register(app: App) -> None:
    app.command(purge, group=groups.RETENTION)


def amount(found: Purged) -> str:
    memories = output.counted(found.memories, "memory", "memories")
    sessions = output.counted(found.sessions, "session")
    parts = {
        memories: found.memories,
        f"{output.entries(found.entries)} of {sessions}": found.sessions,
    }
    return " and ".join(part for part, count in parts.items() if count) or "no memory or entry"
