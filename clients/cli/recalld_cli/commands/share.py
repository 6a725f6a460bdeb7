"""Giving a project's team what you know."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import asking, connection, groups, ids, options, output
from recalld_cli.options import Json
from recalld_protocol import teams


def share(
    id: str | None = None,
    /,
    *,
    episodes: bool = False,
    project: Path = Path(),
    undo: bool = False,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    json: Json = False,
) -> int:
    """Put a memory into its project's team space. Your later changes to it follow.

    Args:
        id: The memory.
        episodes: Share the requests and conclusions of the project's episodes, past and future.
            It shows them first, and asks.
        project: A folder of the project, for --episodes or for a memory that has none.
        undo: Stop sharing it, and erase it from the space and from your teammates' stores.
        yes: With --episodes, agree without the preview.
    """
    if bool(id) == episodes:
        raise options.usage("Name one thing to share.", "Give a memory's id, or --episodes.")
    cwd = options.absolute(project)
    request: teams.Share | teams.ShareEpisodes = teams.ShareEpisodes(cwd=cwd, undo=undo)
    if id:
        request = teams.Share(id=ids.memory(id, changing=True), cwd=cwd, undo=undo)
    elif not (undo or yes):
        found = _preview(cwd)
        if json:
            output.print_json(teams.Conclusions(found, None))
            return 0
        if not _agrees(found):
            output.say("Nothing was shared.")
            return 1
    done = "Withdrawn from" if undo else "Shared with"
    connection.show(request, json, lambda team: output.say(f"{done} the team of {team.project}."))
    return 0


def _preview(cwd: str) -> list[teams.Conclusion]:
    found: list[teams.Conclusion] = []
    offset: int | None = 0
    while offset is not None:
        part = connection.call(teams.Preview(cwd=cwd, offset=offset))
        found, offset = found + part.conclusions, part.next_offset
    return found


def _agrees(found: list[teams.Conclusion]) -> bool:
    for each in found:
        output.say((output.when(each.at), "green"), (f"  session {each.session}", "dim"))
        output.indented(f"Asked: {each.request}\nResult: {each.conclusion}")
    count = output.counted(len(found), "conclusion")
    return asking.agrees(f"Share {count} with the team, and those of future sessions here?")


def register(app: App) -> None:
    app.command(share, group=groups.MEMORY)
