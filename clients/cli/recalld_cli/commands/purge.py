"""Erasure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from msgspec.structs import replace

from recalld_cli import asking, connection, groups, ids, options, output, terminal
from recalld_cli.options import Json, Moment
from recalld_protocol.purge import Affected, Purge, Purged, Secret

_NAMED_MAX = 20


def purge(
    *,
    memory: str | None = None,
    session: str | None = None,
    project: Path | None = None,
    before: Moment = None,
    text: Annotated[str | None, options.FREE_TEXT] = None,
    secrets: bool = False,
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
        secrets: Whatever was stored that today's patterns would redact. It is listed, masked.
        dry_run: Only show what would go.
        yes: Do not ask.
    """
    params = Purge(
        memory=memory and ids.memory(memory, changing=True),
        session=ids.session_if_any(session, changing=True),
        project=options.absolute(project) if project else None,
        before=options.moment(before),
        text=text and options.text_or_stdin(text),
        secrets=secrets,
    )
    if dry_run or not yes:
        found = connection.call(replace(params, preview=True))
        if json:
            output.print_json(found)
        elif secrets and not found.secrets:
            output.say("Nothing stored looks like a secret.")
            return 0
        else:
            _list(found.secrets or ())
            output.say(f"This would erase {_extent(params, found)}.")
            _name(found.affected or Affected())
            for path in found.removed_files:
                output.say(f"It would remove {path}, which was set aside.")
            for copy in found.unreachable:
                output.say(copy)
        if dry_run:
            return 0
        if json or not asking.offer("Erase it? That cannot be undone."):
            output.warn("Nothing was erased. --yes erases without asking.")
            return 1
        params = replace(params, expected=found.extent or None)
    done = erase(params, quiet=json)
    if json:
        output.print_json(done)
    return 1 if done.remaining else 0


def erase(params: Purge, *, quiet: bool) -> Purged:
    with terminal.stderr.status("Erasing. A large store takes a minute or more."):
        done = connection.call(params)
    if not quiet:
        output.say(f"Erased {_extent(params, done)}.")
        if done.secrets:
            output.warn("Replace these secrets too: erasing one does not make it safe again.")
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


def _extent(params: Purge, found: Purged) -> str:
    if params.secrets:
        return f"{output.counted(len(found.secrets or ()), 'secret')} in {amount(found)}"
    named = {
        f"session {params.session}": params.session,
        f"memory {params.memory}": params.memory,
        f"all before {output.when(params.before)}": params.before,
    }
    target = "".join(f" ({name})" for name, given in named.items() if given)
    return f"{'text in ' * bool(params.text)}{amount(found)}{target}"


def _name(affected: Affected) -> None:
    named = {
        "Whole": (*affected.sessions, *affected.memories),
        "In part": (*affected.altered_sessions, *affected.altered_memories),
    }
    for how, names in named.items():
        if names:
            more = " and more" * (len(names) > _NAMED_MAX)
            output.say(f"  {how}: {', '.join(names[:_NAMED_MAX])}{more}")


def _list(secrets: Sequence[Secret]) -> None:
    rows = [(each.memory or each.session or "", each.times, each.shown) for each in secrets]
    if rows:
        output.table(rows, ("FIRST IN", "TIMES", "TEXT"))
