"""Scores for plans, and replays under other settings."""

import json as jsonlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cyclopts import App
from msgspec.structs import replace

from recalld_cli import connection, ids, options, output
from recalld_cli.commands.context import commands
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit
from recalld_protocol import context
from recalld_protocol.quality import (
    Assessment,
    GetQuality,
    Quality,
    Replay,
    Replayed,
    Scores,
    Variant,
)

_UNKNOWN_MODEL = context.Model(provider="unknown", id="*", context_window=128_000)


def quality(session: str | None = None, /, *, limit: Limit = None, json: Json = False) -> None:
    """Score the latest plans, from their manifests and any feedback."""

    def render(found: Quality) -> None:
        if not found.plans:
            output.warn("No plan is on record. `recall context replay` plans a recorded session.")
            return
        _render([found.total])
        worst = min(found.plans, key=lambda each: each.scores.overall or 0)
        if worst.scores.overall != 1:
            output.warn(
                f"The lowest is {worst.scores.overall}: `recall context explain {worst.manifest}`."
            )

    show(
        GetQuality(session=ids.session_if_any(session), **options.given(limit=limit)), json, render
    )


def replay(
    session: str,
    /,
    *,
    a: list[str] | None = None,
    b: list[str] | None = None,
    overhead_tokens: int = 0,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """Plan a recorded session again under two configurations, side by side.

    Args:
        a: KEY=VALUE, for a key of [context], ranking.mode, window or model. May be repeated.
        b: The same, for the other side. The rest is as in the session's latest plan.
        overhead_tokens: The tokens of the system prompt and tools.
        limit: Replay only this many model calls.
    """
    session = ids.session(session)
    made = connection.call(context.ListManifests(session=session, limit=1)).manifests
    model = made[0].model if made else _UNKNOWN_MODEL
    variants = [_variant(model, changes or ()) for changes in (a, b)]

    def render(found: Replayed) -> None:
        if not found.calls:
            output.warn("The session has no model call to replay.")
            return
        _render(found.variants, ("", *(" ".join(changes or ("as it is",)) for changes in (a, b))))
        if (done := found.variants[0].plans) < found.calls:
            output.warn(f"These are the first {done:,} of {found.calls:,} model calls.")

    asked = options.given(
        session=session, variants=variants, overhead_tokens=overhead_tokens, limit=limit
    )
    show(Replay(**asked), json, render)


def _variant(model: context.Model, changes: Sequence[str]) -> Variant:
    settings: dict[str, Any] = {}
    for change in changes:
        key, equals, text = (part.strip() for part in change.partition("="))
        if not equals:
            raise options.usage(f"{change} is not KEY=VALUE.", "Write it as --b target=0.5.")
        value: Any = text
        with suppress(ValueError):
            value = jsonlib.loads(text)
        if key == "window":
            model = replace(model, context_window=value)
        elif key == "model":
            provider, _, id = text.partition("/")
            model = replace(model, provider=provider, id=id or "*")
        else:
            settings[key if "." in key else f"context.{key}"] = value
    return Variant(model=model, settings=settings)


def _render(sides: Sequence[Assessment], heading: Sequence[str] = ()) -> None:
    columns = [_figures(side) for side in sides]
    output.table(((name, *(each[name] for each in columns)) for name in columns[0]), heading)


def _figures(side: Assessment) -> dict[str, str | None]:
    scores = {name: getattr(side.scores, name) for name in Scores.__struct_fields__}
    return {
        "plans": f"{side.plans:,}",
        "with feedback": f"{side.judged:,}",
        **{name: None if value is None else f"{value:.3f}" for name, value in scores.items()},
        "tokens": f"{side.tokens:,}",
        "largest plan": f"{side.most_tokens:,}",
        "repeated": f"{side.reused_tokens / max(1, side.tokens):.1%}",
        "new tokens": f"{side.tokens - side.reused_tokens:,}",
        "retrieved": f"{side.retrieved_tokens:,}",
        "cuts": f"{side.cuts:,}",
        "fallbacks": f"{side.fallbacks:,}",
    }


def register(_: App) -> None:
    commands.command(quality)
    commands.command(replay)
