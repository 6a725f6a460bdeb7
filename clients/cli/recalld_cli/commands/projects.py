"""Project identity, merges and trust."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import asking, connection, groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json
from recalld_protocol import projects

commands = App(
    name="project", help="Show a folder's project, or merge projects.", group=groups.PROJECTS
)


@commands.default
def project(folder: Path = Path(), /, *, json: Json = False) -> None:
    """Show which project a folder belongs to."""

    def render(found: projects.Project) -> None:
        rows = {"name": found.name, "id": found.id, "root": found.root, "branch": found.branch}
        output.table(
            [
                *rows.items(),
                ("trusted", "yes" if found.trusted else "no"),
                ("settings", found.config),
            ]
        )
        for warning in found.warnings:
            output.warn(warning)

    show(projects.Get(cwd=options.absolute(folder)), json, render)


@commands.command
def merge(
    *folders: Path,
    into: Path | None = None,
    undo: bool = False,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    json: Json = False,
) -> int:
    """Make one project of several, such as those of removed worktrees.

    Args:
        folders: Their folders, which may be gone, or another machine's as MACHINE:PATH. Without
            any, it proposes some and asks.
        into: A folder of the project that they join; by default the current one.
        undo: Make these folders projects of their own again.
        yes: Agree to what it proposes.
    """
    paths, target = list(map(_folder, folders)), options.absolute(into or Path())
    if undo:
        if into or not paths:
            raise options.usage("--undo takes folders, and no --into.", "Name the merged folders.")
        show(projects.Unmerge(folders=paths), json, lambda done: _render("Separated", done))
        return 0
    if paths:
        show(projects.Merge(folders=paths, into=target), json, lambda done: _render("Merged", done))
        return 0
    return _merge_proposed(target, only_there=bool(into), yes=yes, json=json)


def _folder(given: Path) -> str:
    elsewhere = given.parts and given.parts[0].endswith(":") and not given.exists()
    return str(given) if elsewhere else options.absolute(given)


def _merge_proposed(cwd: str, *, only_there: bool, yes: bool, json: bool) -> int:
    proposed = connection.call(projects.Suggest(cwd=cwd)).merges
    if only_there:
        wanted = connection.call(projects.Get(cwd=cwd)).id
        proposed = [p for p in proposed if connection.call(projects.Get(cwd=p.into)).id == wanted]
    if json and not yes:
        output.print_json(projects.Suggestions(proposed))
        return 0
    total = projects.Merged(0, 0)
    for each in proposed:
        if not json:
            output.say(f"These look like removed worktrees of {each.into}:")
            output.say("\n".join(f"  {folder}" for folder in each.folders))
        if yes or asking.agrees("Merge them into it?"):
            done = connection.call(projects.Merge(folders=each.folders, into=each.into))
            total = projects.Merged(total.projects + done.projects, total.sessions + done.sessions)
    if json:
        output.print_json(total)
    elif proposed:
        _render("Merged", total)
    else:
        output.say("No folder looks like a removed worktree. Name those that you want merged.")
    return 1 if proposed and not total.projects else 0


def _render(verb: str, done: projects.Merged) -> None:
    changed = output.counted(done.projects, "project")
    sessions = output.counted(done.sessions, "session")
    output.say(f"{verb} {changed} with {sessions}." if done.projects else "Nothing was changed.")


def suggest_merges() -> None:
    for each in connection.call(projects.Suggest(cwd=options.absolute(Path()))).merges:
        count = len(each.folders)
        looks = f"{count} removed folders look like worktrees"
        if count == 1:
            looks = "1 removed folder looks like a worktree"
        output.say(f"{looks} of {each.into}. `recall project merge` offers to merge them.")


def trust(folder: Path = Path(), /, *, revoke: bool = False, json: Json = False) -> None:
    """Let a project's own .recalld.toml apply, in all its worktrees.

    Args:
        revoke: Stop trusting it.
    """
    params = projects.Trust(cwd=options.absolute(folder), trusted=not revoke)
    state = "no longer trusted" if revoke else "trusted"
    show(params, json, lambda _: output.say(f"The project at {params.cwd} is {state}."))


def register(app: App) -> None:
    app.command(commands)
    app.command(trust, group=groups.PROJECTS)
