"""The code index."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit
from recalld_protocol import code

Folder = Annotated[Path, Parameter(help="A folder of the worktree; by default the current one.")]

commands = App(name="code", help="Search a trusted project's code.", group=groups.PROJECTS)


@commands.command
def search(
    *query: Annotated[str, Parameter(required=True), options.FREE_TEXT],
    cwd: Folder = Path(),
    limit: Limit = None,
    auto: bool = False,
    json: Json = False,
) -> None:
    """Find declarations and passages by identifier, path or words.

    Args:
        query: `-` reads it from standard input.
        auto: Take the query as a prompt, and show only what the planner would be offered.
    """

    def render(found: code.Snippets) -> None:
        for snippet in found.snippets:
            place = f"{snippet.path}:{snippet.first_line}-{snippet.last_line}"
            output.say((place, "cyan"), f"  {snippet.symbol}" if snippet.symbol else "")
            output.indented(snippet.text)
            output.say("")
        if not found.snippets:
            output.warn("Nothing was found.")
        if not found.complete:
            output.warn("Indexing is still going on, so there may be more.")

    text = options.text_or_stdin(" ".join(query))
    asked = options.given(cwd=options.absolute(cwd), query=text, limit=limit, auto=auto)
    show(code.Search(**asked), json, render)


@commands.command
def status(*, cwd: Folder = Path(), json: Json = False) -> None:
    """Show what is indexed, and what was left out."""
    show(code.Status(cwd=options.absolute(cwd)), json, _render)


commands.default(status)


@commands.command
def refresh(*, cwd: Folder = Path(), json: Json = False) -> None:
    """Index what has changed."""
    show(code.Refresh(cwd=options.absolute(cwd)), json, _render)


def register(app: App) -> None:
    app.command(commands)


def _render(index: code.CodeIndex) -> None:
    sizes = ((index.files, "file"), (index.bytes, "byte"), (index.chunks, "chunk"))
    output.table(
        [
            ("worktree", index.root),
            ("indexed", ", ".join(output.counted(*size) for size in sizes)),
            ("refreshed", "under way" if index.refreshing else output.when(index.refreshed_at)),
            *(("left out", f"{count:,} {cause}") for cause, count in index.skipped.items()),
        ]
    )
    if index.problem:
        output.warn(index.problem)
