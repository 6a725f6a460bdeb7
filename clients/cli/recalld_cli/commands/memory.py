"""Facts, rules and pins."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import App, Parameter

from recalld_cli import groups, ids, options, output
from recalld_cli.connection import retained_session, show
from recalld_cli.options import Json, Limit, Moment, Offset, TagFilter, Where
from recalld_client.offline import rules as offline_rules
from recalld_protocol import memory
from recalld_protocol.common import Classification
from recalld_protocol.errors import RecallError
from recalld_protocol.memory import Memory
from recalld_protocol.paths import Paths

commands = App(
    name="memory", help="Save, find and correct facts, rules and pins.", group=groups.MOST_USED
)


@Parameter(name="*")
@dataclass
class Fields:
    kind: Annotated[
        memory.Kind | None,
        Parameter(help="A fact is found by search; the others are always in the prompt."),
    ] = None
    tag: Annotated[list[str] | None, Parameter(help="A tag; may be repeated.")] = None
    priority: Annotated[int | None, Parameter(help="0 to 100. A rule displaces lower ones.")] = None
    scope: Annotated[memory.Scope | None, Parameter(help="Where it holds.")] = None
    key: Annotated[str | None, Parameter(help="A name that only one value can have.")] = None
    source: Annotated[str | None, Parameter(help="Where it comes from.")] = None
    classification: Annotated[Classification | None, Parameter(help="How private it is.")] = None


@Parameter(name="*")
@dataclass
class Guard:
    expected_revision: Annotated[
        int | None, Parameter(help="Refuse unless it is at this revision.")
    ] = None
    expected_content: Annotated[str | None, Parameter(help="Refuse unless it says this.")] = None
    reason: Annotated[str | None, Parameter(help="Why, for its history.")] = None
    at: Moment = None


@commands.command
def add(
    content: Annotated[str, options.FREE_TEXT],
    /,
    *,
    fields: Fields | None = None,
    where: Where | None = None,
    supersedes: str | None = None,
    reason: str | None = None,
    at: Moment = None,
    json: Json = False,
) -> None:
    """Save a memory. It is global unless a project is named or an agent's shell runs this.

    Args:
        content: The text, or `-` to read it from standard input.
        supersedes: The id of a memory that this one replaces.
        reason: Why, for its history.
    """

    def render(added: memory.Added) -> None:
        output.say("Saved " if added.created else "Already saved as ", (added.id, "cyan"))
        if added.scope:
            narrower = " --here saves for this project only." * (added.scope == "global")
            output.note(f"Scope: {added.scope} ({memory.SCOPE_MEANINGS[added.scope]}).{narrower}")
        for id in added.displaced:
            output.say(f"To make room, the rule {id} is now a fact tagged {memory.ARCHIVE_TAG}.")

    session = retained_session()
    if session and not where:
        where = Where(session=session)
    params = memory.Add(
        content=options.text_or_stdin(content),
        supersedes=supersedes and _target(supersedes),
        reason=reason,
        at=options.moment(at),
        **_fields(fields, where),
    )
    show(params, json, render)


@commands.command(name="show")
def get(id: str, /, *, revision: int | None = None, json: Json = False) -> None:
    """Show a memory, as it is or as it was.

    Args:
        revision: This earlier revision.
    """
    show(memory.Get(id=ids.memory(id), revision=revision), json, _render)


@commands.command
def edit(
    id: str,
    content: Annotated[str | None, options.FREE_TEXT] = None,
    /,
    *,
    fields: Fields | None = None,
    where: Where | None = None,
    guard: Guard | None = None,
    json: Json = False,
) -> None:
    """Change a memory. An empty `--tag`, `--key` or `--source` clears it."""
    retained_session()
    changes = _fields(fields, where)
    changes |= {name: None for name in ("key", "source") if changes.get(name) == ""}
    if content is not None:
        changes["content"] = options.text_or_stdin(content)
    if changes.keys() & {"cwd", "session"}:
        changes.setdefault("scope", "project")
    show(memory.Edit(id=_target(id), **changes, **_guard(guard)), json, _render)


@commands.command
def delete(id: str, /, *, guard: Guard | None = None, json: Json = False) -> None:
    """Hide a memory. Its history stays, and `undo` restores it."""
    show(memory.Delete(id=_target(id), **_guard(guard)), json, _render)


@commands.command
def invalidate(id: str, /, *, guard: Guard | None = None, json: Json = False) -> None:
    """Mark a memory as never having been true."""
    show(memory.Invalidate(id=_target(id), **_guard(guard)), json, _render)


@commands.command
def expire(id: str, /, *, guard: Guard | None = None, json: Json = False) -> None:
    """Mark a memory as no longer true."""
    show(memory.Expire(id=_target(id), **_guard(guard)), json, _render)


@commands.command
def supersede(id: str, /, *, by: str, guard: Guard | None = None, json: Json = False) -> None:
    """Mark a memory as replaced by another that is already saved.

    Args:
        by: The other memory's id.
    """
    show(memory.Supersede(id=_target(id), by=_target(by), **_guard(guard)), json, _render)


@commands.command
def undo(
    id: str, /, *, revision: int | None = None, guard: Guard | None = None, json: Json = False
) -> None:
    """Take back a memory's last change.

    Args:
        revision: Go back to this revision instead.
    """
    show(memory.Undo(id=_target(id), revision=revision, **_guard(guard)), json, _render)


@commands.command
def history(id: str, /, *, offset: Offset = 0, json: Json = False) -> None:
    """Show every revision of a memory."""
    show(
        memory.History(id=ids.memory(id), offset=offset),
        json,
        lambda found: _list(found.revisions, found.next_offset),
    )


@commands.command(alias="list")
def search(
    *query: Annotated[str, options.FREE_TEXT],
    mode: memory.SearchMode = "any",
    kind: list[memory.Kind] | None = None,
    status: list[memory.Status] | None = None,
    tags: TagFilter | None = None,
    where: Where | None = None,
    as_of: Moment = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Find memories by their words, or without a query list the newest.

    Args:
        mode: How the query must match. By default any of its words does.
        kind: Only this kind; may be repeated.
        status: Only this status, in place of active; may be repeated.
    """
    params = memory.Search(
        query=" ".join(query),
        mode=mode,
        kinds=kind,
        statuses=status,
        as_of=options.moment(as_of),
        offset=offset,
        **options.given(limit=limit),
        **options.place(where),
        **options.tag_filter(tags),
    )
    show(params, json, lambda found: _list(found.hits, found.next_offset))


def rules(*, where: Where | None = None, offline: bool = False, json: Json = False) -> None:
    """Show the rules and pins that an agent gets here, and why each applies.

    Parameters
    ----------
    offline
        Show what an agent gets without the daemon: the unclassified rules of MEMORY.md.
    """
    if offline:
        _offline_rules(json)
        return

    def render(standing: memory.InForce) -> None:
        rows = [
            (m.id, m.kind, m.scope, m.priority, " ".join(m.content.split()))
            for m in (*standing.rules, *standing.pins)
        ]
        if rows:
            output.table(rows, ("ID", "KIND", "SCOPE", "PRIORITY", "TEXT"))
        output.say(
            f"Rules use {standing.rules_chars:,} of {standing.max_rules_chars:,} characters."
        )
        for warning in standing.warnings:
            output.warn(warning)

    show(memory.Standing(**options.place(where or Where(here=True))), json, render)


def _offline_rules(json: bool) -> None:
    paths = Paths()
    try:
        found = offline_rules(paths)
    except (OSError, ValueError) as error:
        message = f"{paths.rules} cannot be read: {error}."
        raise RecallError("invalid_params", message, "Correct the file.") from error
    if json:
        output.print_json(found)
    elif found:
        output.say("\n".join(found))


def register(app: App) -> None:
    app.command(commands)
    app.command(rules, group=groups.MEMORY)


def _target(typed: str) -> str:
    return ids.memory(typed, changing=True)


def _fields(fields: Fields | None, where: Where | None) -> dict[str, Any]:
    given = options.given(**vars(fields or Fields()))
    if "tag" in given:
        given["tags"] = [tag for tag in given.pop("tag") if tag]
    if given.get("scope") == "project" and not where:
        where = Where(here=True)
    if where and where.cwd and not where.cwd.expanduser().is_dir():
        raise options.usage(f"There is no folder {where.cwd}.", "Check the path.")
    return given | options.place(where, changing=True)


def _guard(guard: Guard | None) -> dict[str, Any]:
    guard = guard or Guard()
    return options.given(
        expected_revision=guard.expected_revision,
        expected_content=guard.expected_content,
        reason=guard.reason,
        at=options.moment(guard.at),
    )


def _list(found: list[Memory], next_offset: int | None) -> None:
    if not found:
        output.warn("No memory matches. `recall memory add` saves one.")
    for each in found:
        _render(each)
    output.more(next_offset)


def _render(shown: Memory) -> None:
    facts = {
        shown.kind: True,
        f"revision {shown.revision}": True,
        f"project {shown.project}" if shown.scope == "project" else shown.scope: True,
        f"priority {shown.priority}": shown.kind != "fact",
        f"key {shown.key}": shown.key,
        shown.classification: shown.classification != "normal",
        f"shared by {shown.author}": shown.author,
        f"from {shown.source}": shown.source,
        " ".join(f"#{tag}" for tag in shown.tags): shown.tags,
    }
    successor = f" by {shown.superseded_by}" if shown.superseded_by else ""
    output.say(
        (output.when(shown.updated_at), "green"),
        (f"  {shown.id}  ", "cyan"),
        (", ".join(fact for fact, applies in facts.items() if applies), "dim"),
        (f"  [{shown.status}{successor}]" if shown.status != "active" else "", "yellow"),
        (f"  ({shown.reason})" if shown.reason else "", "dim"),
    )
    output.indented(shown.content)
