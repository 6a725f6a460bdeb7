"""Showing on stderr how far the daemon's rebuild is, while a command waits for it."""

import math
import sys
import time

from recalld_protocol.admin import Rebuild

_LINE_SECONDS = 5
_CLEAR_LINE = "\r\x1b[K"


class Meter:
    """A terminal gets one line that changes and then goes. Anything else gets a line at times."""

    def __init__(self) -> None:
        self._due = -math.inf

    def show(self, rebuild: Rebuild | None) -> None:
        line = f"Waiting for the indexes to be rebuilt: {rebuild.in_words()}." if rebuild else ""
        if sys.stderr.isatty():
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
        elif line and time.monotonic() >= self._due:
            self._due = time.monotonic() + _LINE_SECONDS
            print(line, file=sys.stderr, flush=True)
