"""Recall for people."""

from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import groups, options, searching
from recalld_cli.options import Json, Limit, Moment, TagFilter, Where
from recalld_protocol import recall
from recalld_protocol.entries import HitKind
from recalld_protocol.tags import TagGroup


def search(
    *query: Annotated[str, Parameter(required=True), options.FREE_TEXT],
    where: Where | None = None,
    limit: Limit = None,
    kind: list[HitKind] | None = None,
    harness: str | None = None,
    tags: TagFilter | None = None,
    after: Moment = None,
    before: Moment = None,
    as_of: Moment = None,
    budget: recall.Budget | None = None,
    max_tokens: int | None = None,
    auto: bool = False,
    explain: bool = False,
    local: bool = False,
    block: bool = False,
    json: Json = False,
) -> None:
    """Search memories and past sessions, over all projects unless narrowed.

    Args:
        query: A question or some words. `-` reads it from standard input.
        kind: Only this kind; may be repeated. The last three are found only when named.
        harness: Only what was said in this harness, or saved from it.
        budget: How widely to search, and how much to return.
        max_tokens: The most that the hits may cost a model.
        auto: Treat the query as a prompt, and show only what would be injected.
        explain: Show the parts of each score.
        local: Do not ask the shared bank.
        block: Print the fenced block that an agent would get.
    """
    text = options.text_or_stdin("-") if query == ("-",) else " ".join(query)
    params = recall.Recall(
        query=text,
        limit=limit,
        kinds=kind,
        **options.period(after, before),
        as_of=options.moment(as_of),
        budget=budget,
        max_tokens=max_tokens,
        auto=auto,
        explain=explain,
        bank_deadline_ms=0 if local else None,
        **options.place(where),
        **options.tag_filter(tags),
    )
    if harness:
        made_there = TagGroup(tags=[f"harness:{harness}"], match="all_strict")
        params.tag_groups = [*(params.tag_groups or ()), made_there]
    searching.search(params, json=json, block=block)


def register(app: App) -> None:
    app.command(search, group=groups.MOST_USED)
