"""Manifests and calibration samples: bounded, kept across a clean restart, and never logged."""

from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from recalld.core.log import disk
from recalld.features.context import profiles
from recalld_protocol import limits
from recalld_protocol.context import Calibration, Category, Manifest, ManifestLine, Model, Reason

_PROFILES_MAX = 256


class _Saved(msgspec.Struct):
    manifests: list[Manifest]
    samples: dict[str, list[float]]


class Diagnostics:
    """Only the trio thread uses it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._manifests: dict[str, Manifest] = {}
        self._detailed: deque[str] = deque()
        self._samples: dict[str, list[float]] = {}
        with suppress(OSError, ValueError):
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
            self._samples = saved.samples
            for manifest in saved.manifests:
                self.keep(manifest)

    def keep(self, manifest: Manifest) -> None:
        if earlier := self._manifests.pop(manifest.id, None):
            usage = {
                "reported_tokens": earlier.reported_tokens,
                "cached_tokens": earlier.cached_tokens,
            }
            manifest = replace(manifest, **usage)
        self._manifests[manifest.id] = _bounded(manifest)
        if manifest.id in self._detailed:
            self._detailed.remove(manifest.id)
        self._detailed.append(manifest.id)
        if len(self._detailed) > limits.DETAILED_MANIFESTS_MAX:
            oldest = self._detailed.popleft()
            self._manifests[oldest] = without_lines(self._manifests[oldest])
        if len(self._manifests) > limits.MANIFESTS_MAX:
            del self._manifests[next(iter(self._manifests))]

    def find(self, id: str) -> Manifest | None:
        return self._manifests.get(id)

    def of(self, session: str | None) -> list[Manifest]:
        return [each for each in self._manifests.values() if session in (None, each.session)]

    def calibration(self, model: Model, estimator: str) -> Calibration:
        return profiles.calibration(self._samples.get(_profile(model, estimator), ()))

    def report(self, manifest: Manifest, tokens: int, cached: int) -> None:
        """A plan gives one sample, and none if what the host sent is not known."""
        managed = manifest.mode == "managed" and not manifest.fallback
        estimate = manifest.tokens if managed else manifest.host_tokens
        if estimate and tokens and manifest.reported_tokens is None:
            name = _profile(manifest.model, manifest.estimator)
            earlier = self._samples.pop(name, [])
            self._samples[name] = [*earlier, tokens / estimate][-profiles.SAMPLES_KEPT :]
            if len(self._samples) > _PROFILES_MAX:
                del self._samples[next(iter(self._samples))]
        if tokens:
            manifest.reported_tokens, manifest.cached_tokens = tokens, cached

    def save(self) -> None:
        if self._manifests or self._samples:
            saved = _Saved(list(self._manifests.values()), self._samples)
            with suppress(OSError):
                disk.write_file(self._path, msgspec.json.encode(saved))

    def forget_manifests(self) -> None:
        self._manifests.clear()
        self._detailed.clear()
        disk.remove(self._path)


def without_lines(manifest: Manifest) -> Manifest:
    return replace(manifest, detailed=False, included=[], excluded=[])


def _bounded(manifest: Manifest) -> Manifest:
    if max(len(manifest.included), len(manifest.excluded)) <= limits.MANIFEST_LINES_MAX:
        return manifest
    included, excluded = _fewer(manifest.included), _fewer(manifest.excluded)
    return replace(manifest, detailed=False, included=included, excluded=excluded)


def _fewer(lines: list[ManifestLine]) -> list[ManifestLine]:
    """The sums stay exact: a line that cites nothing stands for those of its kind that go.

    The lines of ordinary recent messages go first.
    """
    if len(lines) <= limits.MANIFEST_LINES_MAX:
        return lines
    room = limits.MANIFEST_LINES_MAX - len({(each.category, each.reason) for each in lines})
    order = sorted(range(len(lines)), key=lambda at: lines[at].reason != "recent")
    sums: dict[tuple[Category, Reason], ManifestLine] = {}
    for line in (lines[at] for at in order[:-room]):
        none = ManifestLine(category=line.category, reason=line.reason, tokens=0, count=0)
        so_far = sums.get((line.category, line.reason), none)
        sums[line.category, line.reason] = replace(
            so_far, tokens=so_far.tokens + line.tokens, count=so_far.count + line.count
        )
    return [*sums.values(), *(lines[at] for at in sorted(order[-room:]))]


def _profile(model: Model, estimator: str) -> str:
    return f"{model.provider}/{model.id} {estimator}"
