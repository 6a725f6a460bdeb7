"""What the context engine sent to a model, and why."""

from collections.abc import Callable, Sequence
from typing import Annotated

from cyclopts import App, Parameter

from recalld_cli import connection, groups, ids, options, output
from recalld_cli.connection import show
from recalld_cli.options import Json, Limit
from recalld_protocol import context, privacy
from recalld_protocol.context import Manifest, ManifestLine

commands = App(name="context", help="See what was sent to a model, and why.", group=groups.AGENTS)

Which = Annotated[
    str | None,
    Parameter(help="A session, for its latest plan, or a plan's id. By default the latest of all."),
]

_REASONS = {
    "mandatory": "always sent",
    "recent": "recent",
    "relevant": "matches the request",
    "summary": "stands for older messages",
    "artifact": "large, so sent as a reference",
    "shortened": "shortened to stay under the hard limit",
    "privacy": "withheld from this provider, in whole or in part",
    "older": "before the last cut",
    "no_room": "no room",
    "orphan": "a tool result without its call",
}


@commands.command
def status(which: Which = None, /, *, json: Json = False) -> None:
    """Show a plan's model, mode, size and limits."""
    _show(which, json, _render_status)


@commands.command
def tokens(which: Which = None, /, *, json: Json = False) -> None:
    """Show a plan's tokens by category, beside their caps."""
    _show(which, json, _render_tokens)


@commands.command
def explain(which: Which = None, /, *, json: Json = False) -> None:
    """Say in a few lines what a plan holds and leaves out."""

    def render(manifest: Manifest) -> None:
        _render_status(manifest)
        for title, lines in (("Included", manifest.included), ("Left out", manifest.excluded)):
            output.say("")
            output.say((f"{title}:" if lines else f"{title}: nothing on record.", "bold"))
            for kind in dict.fromkeys((line.category, line.reason) for line in lines):
                alike = [line for line in lines if (line.category, line.reason) == kind]
                count = 1 if kind[1] == "summary" else sum(line.count for line in alike)
                size = output.counted(sum(line.tokens for line in alike), "token")
                output.say(
                    f"  {kind[0]}: {output.counted(count, 'item')}, {size}; {_REASONS[kind[1]]}"
                )

    _show(which, json, render)


@commands.command
def included(which: Which = None, /, *, json: Json = False) -> None:
    """List what a plan holds, in the order sent."""
    _show(which, json, lambda manifest: _render_lines(manifest, manifest.included))


@commands.command
def excluded(which: Which = None, /, *, json: Json = False) -> None:
    """List what a plan leaves out."""
    _show(which, json, lambda manifest: _render_lines(manifest, manifest.excluded))


@commands.command
def retrieved(which: Which = None, /, *, json: Json = False) -> None:
    """List the memory, history and code that the request called for, with their scores."""

    def render(manifest: Manifest) -> None:
        lines = [*manifest.included, *manifest.excluded]
        _render_lines(manifest, [line for line in lines if line.score is not None])

    _show(which, json, render)


@commands.command
def artifacts(which: Which = None, /, *, json: Json = False) -> None:
    """List the messages that a plan sent as references."""

    def render(manifest: Manifest) -> None:
        lines = [line for line in manifest.included if line.reason in ("artifact", "shortened")]
        _render_lines(manifest, lines)

    _show(which, json, render)


@commands.command
def artifact(
    session: str, reference: str, query: str = "", /, *, line: int = 1, json: Json = False
) -> None:
    """Search an artifact for a text, or without one read it.

    Args:
        reference: As `recall context artifacts` shows it.
        query: The exact text to find.
        line: Start at this line.
    """

    def render(found: context.ArtifactMatches) -> None:
        for match in found.matches:
            output.say((f"{match.line:>6}  ", "dim"), match.text)
        if found.next_line or not found.matches:
            output.warn(
                f"There is more: add --line {found.next_line}."
                if found.matches
                else "No line matches."
            )

    show(
        context.SearchArtifact(
            session=ids.session(session), artifact=reference, query=query, line=line
        ),
        json,
        render,
    )


@commands.command(name="list")
def list_plans(session: str | None = None, /, *, limit: Limit = 20, json: Json = False) -> None:
    """List the latest plans, with how much of each repeats the one before."""

    def render(found: context.Manifests) -> None:
        rows = [
            (
                m.id,
                output.when(m.at),
                m.session,
                _mode(m),
                f"{m.tokens:,}",
                _reuse(m),
                m.reported_tokens,
            )
            for m in found.manifests
        ]
        output.table(rows, ("PLAN", "MADE", "SESSION", "MODE", "TOKENS", "REPEATS", "REPORTED"))

    show(
        context.ListManifests(session=ids.session_if_any(session), **options.given(limit=limit)),
        json,
        render,
    )


@commands.command
def model(
    name: str | None = None,
    /,
    *,
    window: int = 128_000,
    max_output_tokens: int | None = None,
    json: Json = False,
) -> None:
    """Show a model's limits and calibration.

    Args:
        name: PROVIDER/ID. By default the latest plan's model.
        window: Its context window in tokens.
        max_output_tokens: The most that it can write.
    """

    def render(found: context.Profile) -> None:
        calibration = found.calibration
        samples = f"{calibration.accepted} of {calibration.samples}"
        output.table(
            [
                ("limits", _limits(found.limits)),
                *((f"{name} cap", f"{cap:,}") for name, cap in found.limits.caps.items()),
                (
                    "calibration",
                    f"{calibration.ratio:.2f}, from {samples} samples",
                ),
                ("overrides", ", ".join(found.overrides) or None),
            ]
        )

    if name:
        provider, _, id = name.partition("/")
        chosen = context.Model(
            provider=provider,
            id=id or "*",
            context_window=window,
            max_output_tokens=max_output_tokens,
        )
        show(context.GetProfile(model=chosen), json, render)
    else:
        latest = connection.call(_manifest(None))
        show(context.GetProfile(model=latest.model, session=latest.session), json, render)


@commands.command(name="privacy")
def clearance(provider: str, /, *, json: Json = False) -> None:
    """Show which classifications a provider may be sent."""
    found = connection.client().call(privacy.GetClearance(provider=provider))
    if json:
        output.print_json(found)
    else:
        place = "local" if found.local else "remote"
        output.say(f"{provider} is {place}, and may be sent: {', '.join(found.allowed)}.")


def register(app: App) -> None:
    app.command(commands)


def _manifest(which: str | None) -> context.GetManifest:
    if which and which.startswith("p_"):
        return context.GetManifest(id=which)
    return context.GetManifest(session=ids.session_if_any(which) or connection.current_session())


def _show(which: str | None, json: bool, render: Callable[[Manifest], None]) -> None:
    show(_manifest(which), json, render)


def _render_status(manifest: Manifest) -> None:
    reported = (
        manifest.reported_tokens
        and f"{manifest.reported_tokens:,}, {manifest.cached_tokens:,} cached"
    )
    rows = {
        "plan": f"{manifest.id}, made {output.when(manifest.at)}",
        "session": manifest.session,
        "model": f"{manifest.model.provider}/{manifest.model.id}",
        "mode": _mode(manifest) + (f": {manifest.fallback}" if manifest.fallback else ""),
        "tokens": f"{manifest.tokens:,} ({manifest.estimator})",
        "repeats": f"{_reuse(manifest)} of the last plan",
        "host's own": manifest.host_tokens and f"{manifest.host_tokens:,}",
        "reported": reported,
        "limits": _limits(manifest.limits),
    }
    output.table((name, value) for name, value in rows.items() if value)


def _render_tokens(manifest: Manifest) -> None:
    caps = manifest.limits.caps
    rows = [
        (name, f"{manifest.categories.get(name, 0):,}", f"{caps[name]:,}" if name in caps else None)
        for name in dict.fromkeys((*manifest.categories, *caps))
    ]
    output.table(
        [*rows, ("all", f"{manifest.tokens:,}", f"{manifest.limits.hard:,}")],
        ("CATEGORY", "TOKENS", "CAP"),
    )


def _render_lines(manifest: Manifest, lines: Sequence[ManifestLine]) -> None:
    if lines:
        rows = [
            (each.category, _origin(each), each.tokens, each.score, _REASONS[each.reason])
            for each in lines
        ]
        output.table(rows, ("CATEGORY", "ITEM", "TOKENS", "SCORE", "WHY"))
    elif manifest.detailed:
        output.say("Nothing.")
    if not manifest.detailed:
        output.warn("Not all lines of this plan are kept. Its totals are exact.")


def _origin(line: ManifestLine) -> str:
    entries = f"{line.entry} to {line.through} ({line.count:,})" if line.count > 1 else line.entry
    return " ".join(filter(None, (line.memory, line.session, entries, line.source)))


def _limits(limits: context.Limits) -> str:
    return (
        f"target {limits.target:,}, soft {limits.soft:,}, hard {limits.hard:,};"
        f" {limits.reserve:,} of {limits.window:,} are for the answer"
    )


def _mode(manifest: Manifest) -> str:
    return "fell back" if manifest.fallback else manifest.mode


def _reuse(manifest: Manifest) -> str:
    return f"{manifest.reused_tokens / max(1, manifest.tokens):.0%}"
