"""Keeping a text's inline classification when it is cut or edited. Pure."""

from recalld_protocol.common import Classification
from recalld_protocol.markers import (
    LEVELS,
    MARKER,
    bare,
    each_marked,
    marked,
    present,
    spans,
    strictest,
)

__all__ = [
    "LEVELS",
    "bare",
    "cut",
    "each_marked",
    "keeping_level",
    "level_of",
    "level_within",
    "marked",
    "present",
    "spans",
    "strictest",
]


def level_of(text: str, base: Classification = "normal") -> Classification:
    return strictest(base, *(level for _, _, level in spans(text)))


def level_within(excerpt: str, whole: str, base: Classification = "normal") -> Classification:
    """An excerpt may have lost the markers around it, so look where it stands in the whole."""
    parts, core = list(spans(whole, base)), excerpt.strip("…")
    if len(parts) > 1 and (at := whole.find(core)) >= 0 and whole.find(core, at + 1) < 0:
        parts = [part for part in parts if part[0] < at + len(core) and part[1] > at]
    return strictest(base, *(level for _, _, level in parts))


def cut(text: str, start: int, stop: int) -> str:
    """A slice that keeps its level, wherever in the text the markers stand."""
    if not start and stop >= len(text):
        return text
    levels = (level for first, last, level in spans(text) if first < stop and last > start)
    return marked(text[start:stop], strictest(*levels))


def keeping_level(before: str, after: str) -> str:
    """An edit that took a marker away must not lower the level of what is left."""
    if MARKER.findall(before) == MARKER.findall(after):
        return after
    return marked(after, level_of(before))
