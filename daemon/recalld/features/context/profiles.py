"""From a model and the settings to a plan's limits, and from reported usage to a ratio. Pure."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import msgspec

from recalld.features.context.settings import ContextSettings
from recalld_protocol.context import Calibration, Category, Limits, Model

SAMPLES_KEPT = 24
_SAMPLES_MIN = 3
_PLAUSIBLE = (0.5, 2.0)
# Three standard deviations, as a multiple of the median absolute deviation.
_DEVIATIONS = 3 * 1.4826

_RESERVE_MAX = 32_768
_MARGIN = (64, 8192)
# Each category's share of the hard limit, and the most that it gets unasked.
_CAPS: dict[Category, tuple[float, int]] = {
    "pins": (1.0, 16_000),
    "memory": (0.04, 8000),
    "history": (0.07, 16_000),
    "code": (0.04, 20_000),
    "summaries": (0.06, 12_000),
    "recent": (1.0, 10**9),
}
# Less than this holds no quotation, so a small window gives a larger share.
_USEFUL_TOKENS = 400


def patterns(settings: ContextSettings, model: Model) -> list[str]:
    names = ("*", f"{model.provider}/*", f"{model.provider}/{model.id}")
    return [name for name in dict.fromkeys(names) if name in settings.models]


def limits(settings: ContextSettings, model: Model, ratio: float = 1) -> Limits:
    """Calibration can lower the limits, and never raises them."""
    chosen: dict[str, Any] = msgspec.structs.asdict(settings)
    for name in patterns(settings, model):
        chosen |= msgspec.to_builtins(settings.models[name])
    window = chosen.get("context_window", model.context_window)
    if (reserve := chosen["output_reserve"]) is None:
        # Some models state their whole window as their output.
        stated = model.max_output_tokens
        reserve = min(stated, window // 2) if stated else min(_RESERVE_MAX, window // 4)
    margin = max(_MARGIN[0], min(_MARGIN[1], window // 50))
    scale = max(1, ratio)
    hard = max(0, int(min(window - reserve - margin, window * chosen["hard"]) / scale))
    soft = int(min(window * chosen["soft"] / scale, hard * 0.95))
    target = int(min(window * chosen["target"] / scale, hard * 0.8, soft))
    caps = {
        name: min(most, max(int(hard * share), min(_USEFUL_TOKENS, hard // 10)))
        if (given := chosen[f"{name}_tokens"]) is None
        else min(given, hard)
        for name, (share, most) in _CAPS.items()
    }
    return Limits(
        window=window, reserve=reserve, target=target, soft=soft, hard=hard, ratio=ratio, caps=caps
    )


def calibration(ratios: Sequence[float]) -> Calibration:
    plausible = [ratio for ratio in ratios if _PLAUSIBLE[0] <= ratio <= _PLAUSIBLE[1]]
    accepted = []
    if plausible:
        middle = median(plausible)
        spread = median(abs(ratio - middle) for ratio in plausible)
        allowed = max(0.05, middle / 10, _DEVIATIONS * spread)
        accepted = [ratio for ratio in plausible if abs(ratio - middle) <= allowed]
    ratio = round(median(accepted), 2) if len(accepted) >= _SAMPLES_MIN else 1.0
    return Calibration(ratio=ratio, samples=len(ratios), accepted=len(accepted))
