"""Scoring a plan from its manifest, its branch's roles, and feedback. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from recalld.features.context.branches import Node
from recalld.features.context.diagnostics import without_lines
from recalld_protocol.context import Manifest, ManifestLine
from recalld_protocol.quality import Assessment, Scores

# A memory's id, or an entry's session and id.
Item = str | tuple[str, str]

_WEIGHTS = {
    "evidence": 0.35,
    "relevance": 0.20,
    "provenance": 0.15,
    "request": 0.15,
    "atomicity": 0.10,
    "fit": 0.05,
}
_RETRIEVED = ("memory", "history", "code")


@dataclass(frozen=True)
class Assessed:
    """`dropped` counts the entries that it left out as older."""

    manifest: Manifest
    scores: Scores
    dropped: int


def named(manifest: Manifest) -> set[Item]:
    """The items that a plan sent, or weighed and left out."""
    lines = (*manifest.included, *manifest.excluded)
    return {item for line in lines if (item := _item(line, manifest))}


def scored(
    manifest: Manifest,
    branch: Sequence[Node],
    useful: Mapping[Item, bool],
    at_hand: Collection[Item],
) -> Assessed:
    """A verdict counts for a plan if its item was `at_hand`: it may be about another request."""
    lines = manifest.included
    sent = {item: line.tokens for line in lines if (item := _item(line, manifest))}
    judged = {item: useful[item] for item in at_hand if item in useful}
    planned = not manifest.fallback
    parts = {
        "evidence": _share((1, item in sent) for item, wanted in judged.items() if wanted),
        "relevance": _share((sent.get(item, 0), wanted) for item, wanted in judged.items()),
        "provenance": _share(
            (line.tokens, bool(line.entry or line.memory or line.source)) for line in lines
        ),
        "request": _request(manifest, branch),
        "atomicity": _atomicity(manifest, branch),
        "fit": float(planned and manifest.tokens <= manifest.limits.hard),
    }
    known = {name: value for name, value in parts.items() if value is not None}
    overall = fmean(known.values(), [_WEIGHTS[name] for name in known])
    dropped = sum(line.count for line in manifest.excluded if line.reason == "older")
    return Assessed(without_lines(manifest), _rounded({"overall": overall, **parts}), dropped)


def assessment(plans: Sequence[Assessed]) -> Assessment:
    def mean(name: str) -> float | None:
        known = [value for each in plans if (value := getattr(each.scores, name)) is not None]
        return fmean(known) if known else None

    manifests = [each.manifest for each in plans]
    by_session = sorted(plans, key=lambda each: each.manifest.session)
    return Assessment(
        plans=len(plans),
        judged=sum((each.scores.evidence, each.scores.relevance) != (None, None) for each in plans),
        scores=_rounded({name: mean(name) for name in Scores.__struct_fields__}),
        tokens=sum(each.tokens for each in manifests),
        most_tokens=max((each.tokens for each in manifests), default=0),
        reused_tokens=sum(each.reused_tokens for each in manifests),
        retrieved_tokens=sum(
            tokens
            for each in manifests
            for category, tokens in each.categories.items()
            if category in _RETRIEVED
        ),
        cuts=sum(
            a.manifest.session == b.manifest.session and b.dropped > a.dropped
            for a, b in pairwise(by_session)
        ),
        fallbacks=sum(bool(each.fallback) for each in manifests),
    )


def _item(line: ManifestLine, manifest: Manifest) -> Item | None:
    if line.memory or not line.entry or line.reason in ("older", "summary"):
        return line.memory
    return line.session or manifest.session, line.entry


def _own(manifest: Manifest) -> dict[str | None, ManifestLine]:
    """The messages that were sent as messages, and not as quotations."""
    return {
        each.entry: each for each in manifest.included if each.category in ("request", "recent")
    }


def _request(manifest: Manifest, branch: Sequence[Node]) -> float | None:
    """Half, for one that was shortened."""
    asked = next((line for line in manifest.included if line.category == "request"), None)
    if not asked:
        if not (last := next((node for node in reversed(branch) if node.role == "user"), None)):
            return None
        asked = _own(manifest).get(last.id)
    return 0 if not asked else 0.5 if asked.reason == "shortened" else 1


def _atomicity(manifest: Manifest, branch: Sequence[Node]) -> float | None:
    """Of the results whose step was sent in any part, the share that went with their call."""
    sent = _own(manifest)
    orphans = {line.entry for line in manifest.excluded if line.reason == "orphan"}
    together, caller = [], None
    for node in branch:
        if node.role == "assistant":
            caller = node.id
        elif node.role == "tool" and node.id not in orphans:
            both = bool(caller) and caller in sent, node.id in sent
            together += [(1, all(both))] * any(both)
    return _share(together)


def _share(weighed: Iterable[tuple[int, bool]]) -> float | None:
    pairs = list(weighed)
    total = sum(weight for weight, _ in pairs)
    return sum(weight for weight, holds in pairs if holds) / total if total else None


def _rounded(scores: Mapping[str, float | None]) -> Scores:
    return Scores(**{name: value and round(value, 4) for name, value in scores.items()})
