"""What recalld has drawn from sessions, and answers from memory."""

from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import groups, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit, Offset, TagFilter, Where
from recalld_protocol import observations, recall, reflection


def reflect(
    *question: Annotated[str, Parameter(required=True), options.FREE_TEXT],
    where: Where | None = None,
    tags: TagFilter | None = None,
    budget: recall.Budget = "mid",
    max_tokens: int | None = None,
    wait: float = 90,
    json: Json = False,
) -> None:
    """Answer a question from memory, with citations. Without a model, show the evidence.

    Args:
        question: `-` reads it from standard input.
        budget: How widely to search, and how much evidence to use.
        max_tokens: The most that the evidence may cost a model.
        wait: How many seconds to wait for a model, if model jobs are on.
    """

    def render(found: reflection.Reflection) -> None:
        output.say(found.answer or (found.note or "", "yellow"))
        for number, hit in enumerate(found.evidence, start=1):
            if not found.cited or number in found.cited:
                output.say(f"\n[{number}]")
                output.hits([hit])

    params = reflection.Reflect(
        query=options.text_or_stdin(" ".join(question)),
        budget=budget,
        max_tokens=max_tokens,
        wait_ms=options.wait_ms(wait),
        **options.place(where),
        **options.tag_filter(tags),
    )
    show(params, json, render)


def observed(
    id: str | None = None,
    /,
    *,
    where: Where | None = None,
    kind: list[observations.DerivedKind] | None = None,
    limit: Limit = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List what recurs in past sessions and what was distilled, or show one with its sources.

    Args:
        kind: Only this kind; may be repeated.
    """

    def one(found: observations.Observation) -> None:
        _render(found)
        for each in found.sources:
            output.say(f"  {output.when(each.at)}  session {each.session} entry {each.entry}")
            if each.text:
                output.say((f"    {each.text}", "dim"))

    def listed(found: observations.Observations) -> None:
        for each in found.observations:
            _render(each)
        if not found.observations:
            output.warn("There are none. They come from what flushed sessions say more than once.")
        output.more(found.next_offset)

    if id:
        show(observations.GetObservation(id=id), json, one)
    else:
        given = options.given(kinds=kind, limit=limit, offset=offset, **options.place(where))
        show(observations.ListObservations(**given), json, listed)


def register(app: App) -> None:
    app.command(reflect, group=groups.MEMORY)
    app.command(observed, name="observations", group=groups.MEMORY)


def _render(found: observations.Observation) -> None:
    about = (output.counted(found.support, "source"), *found.tags, found.model)
    output.say(
        (output.when(found.at), "green"),
        f"  {found.kind}  ",
        (found.id, "cyan"),
        (f"  {', '.join(filter(None, about))}", "dim"),
    )
    output.indented(found.text)
    for each in found.earlier:
        output.say((f"  earlier, on {output.when(each.at)}: {each.text}", "dim"))
