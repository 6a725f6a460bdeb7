"""Feedback on hits, and the ranking that is learned from it."""

from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import groups, ids, options, output
from recalld_cli.connection import call, current_session, show
from recalld_cli.options import Json, Moment, Where
from recalld_protocol import ranking, sessions
from recalld_protocol.entries import HitKind
from recalld_protocol.ids import Resolve

commands = App(name="ranking", help="Learn from feedback how to rank hits.", group=groups.MEMORY)


def feedback(
    verdict: ranking.Verdict,
    hit: str,
    entry: str | None = None,
    /,
    *,
    query: Annotated[str | None, Parameter(alias="-q", allow_leading_hyphen=True)] = None,
    where: Where | None = None,
    kind: list[HitKind] | None = None,
    tag: list[str] | None = None,
    after: Moment = None,
    before: Moment = None,
    as_of: Moment = None,
    json: Json = False,
) -> None:
    """Say whether a hit helped, for a search or where it was injected.

    Args:
        verdict: `none` takes an earlier verdict back.
        hit: A memory's id or an entry's handle, as `recall search` shows them, or a session.
        entry: The entry's id, if `hit` is its session.
        query: What was searched for. Without it, the hit was injected into `--session`.
        kind: As the search had it.
        tag: As the search had it.
    """
    place = options.place(where)
    if not query and not place.setdefault("session", current_session()):
        hint = "Add --query for a search, or --session for an injection."
        raise options.usage("It is not clear where this hit was shown.", hint)
    try:
        cited = _cited(hit, entry)
    except ValueError as error:
        raise options.usage("An id is empty.", "`recall search --explain` shows them.") from error
    params = ranking.Feedback(
        verdict=verdict,
        hit=cited,
        query=query,
        kinds=kind,
        tags=tag,
        **options.period(after, before),
        as_of=options.moment(as_of),
        **place,
    )
    show(params, json, lambda labels: output.say(f"Noted. So far: {_counted(labels)}."))


@commands.command
def status(*, json: Json = False) -> None:
    """Show which weights rank the hits, and what has been learned."""
    show(ranking.GetRanking(), json, _render)


@commands.command
def train(*, json: Json = False) -> None:
    """Fit weights to the feedback and check them. No search changes yet."""
    show(ranking.Train(), json, _render)


@commands.command
def promote(*, json: Json = False) -> None:
    """Let the active mode use the last trained model, if it passed its checks."""
    show(ranking.Promote(), json, _render)


@commands.command
def demote(*, json: Json = False) -> None:
    """Go back to the shipped weights."""
    show(ranking.Demote(), json, _render)


def _counted(labels: ranking.Labels) -> str:
    questions = output.counted(labels.questions, "question")
    return f"{labels.useful:,} useful and {labels.irrelevant:,} irrelevant, on {questions}"


def _named(model: ranking.RankingModel | None) -> str | None:
    if not model:
        return None
    return f"{model.checksum}, {output.when(model.at)}, from {model.labels:,} verdicts"


def _render(state: ranking.Ranking) -> None:
    shadow = state.shadow
    compared = (
        f"of {output.counted(shadow.searches, 'search', 'searches')}, {shadow.order_changed:,}"
        f" would be in another order and {shadow.first_changed:,} have another first hit"
    )
    output.table(
        [
            ("mode", state.mode),
            ("in use", f"The {state.in_use} weights. {state.reason or ''}"),
            ("feedback", _counted(state.labels)),
            ("trained", _named(state.trained)),
            ("promoted", _named(state.promoted)),
            *([("shadow", compared)] if state.mode == "shadow" else ()),
        ]
    )
    if state.trained:
        _render_model(state, state.trained)


def _render_model(state: ranking.Ranking, model: ranking.RankingModel) -> None:
    output.say("")
    output.table(
        (
            (
                *(check.name, "passed" if check.passed else "FAILED"),
                *(check.cases, check.better, check.worse),
                *(f"{check.shipped:.3f}", f"{check.learned:.3f}"),
            )
            for check in model.checks
        ),
        ("check", "", "cases", "better", "worse", "shipped", "learned"),
    )
    output.say("")
    output.table(
        (
            (name, *(f"{a:+.2f} to {b:+.2f}" for a, b in zip(pair, learned, strict=True)))
            for name, pair in state.shipped.items()
            if (learned := model.weights.get(name, pair)) != pair
        ),
        ("weight", "with embeddings", "without"),
    )
    if model.problem:
        output.warn(model.problem)
    elif not state.promoted or state.promoted.checksum != model.checksum:
        output.warn("`recall ranking promote` puts it in place for the active mode.")
    elif state.mode != "active":
        output.warn('To use it, set mode = "active" under [ranking] in the settings.')


def _cited(hit: str, entry: str | None) -> ranking.Cited:
    if not hit or entry is not None:
        return ranking.Cited(session=ids.session_if_any(hit), entry=entry)
    named = call(Resolve(id=hit))
    if not named.handle:
        return ranking.Cited(id=named.id)
    read = call(sessions.Read(session=named.id, entry=named.handle, limit=1))
    return ranking.Cited(session=named.id, entry=read.entries[0].id)


def register(app: App) -> None:
    app.command(feedback, group=groups.MEMORY)
    app.command(commands)
