"""Project identity and trust."""

from pathlib import Path

from cyclopts import App

from recalld_cli import groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json
from recalld_protocol import projects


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


def trust(folder: Path = Path(), /, *, revoke: bool = False, json: Json = False) -> None:
    """Let a project's own .recalld.toml apply, in all its worktrees.

    Args:
        revoke: Stop trusting it.
    """
    params = projects.Trust(cwd=options.absolute(folder), trusted=not revoke)
    state = "no longer trusted" if revoke else "trusted"
    show(params, json, lambda _: output.say(f"The project at {params.cwd} is {state}."))


def register(app: App) -> None:
    app.command(project, group=groups.PROJECTS)
    app.command(trust, group=groups.PROJECTS)
