"""Noticing an upgrade. Who uses recalld only through agents would never hear of it."""

import os

import recalld_protocol


def warnings() -> list[str]:
    if _installed() == _LOADED:
        return []
    return ["The daemon is from before the last upgrade. Run `recall restart`."]


def _installed() -> int | None:
    """When the file that has the version was written, which also tells two builds of one apart."""
    try:
        return os.stat(recalld_protocol.__file__).st_mtime_ns
    except OSError:
        return None


_LOADED = _installed()
