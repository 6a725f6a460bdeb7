"""What a client can tell about privacy and rules when the daemon cannot be asked."""

import os
import re
from contextlib import suppress

from recalld_protocol import limits
from recalld_protocol.paths import Paths

MARKER = re.compile(r"\[/?(?:recalld|ds4):", re.IGNORECASE)
_RAISED_DEFAULT = re.compile(rb"^[^#\n]*default_classification(?!\W+normal\b)", re.MULTILINE)


def mentions(paths: Paths, *keys: str) -> bool:
    """Whether any such key of [privacy] may be set. Only the daemon can tell what it allows."""
    with suppress(FileNotFoundError), open(paths.config, "rb") as file:
        content = file.read().replace(b"\0", b"")
        if any(key.encode() in content for key in keys):
            return True
    return any(f"RECALLD_PRIVACY_{key.upper()}" in os.environ for key in keys)


def rules(paths: Paths) -> list[str]:
    """The unclassified rules of MEMORY.md, the highest priorities first.

    Raises OSError or ValueError if the file cannot be read.
    """
    # A hook imports this module with every prompt, and seldom gets here.
    from recalld_protocol import rules_document
    from recalld_protocol.memory import DEFAULT_PRIORITY

    if _all_may_be_classified(paths):
        return []
    try:
        with open(paths.rules, encoding="utf-8-sig") as file:
            lines = rules_document.parse(file.read(limits.RULES_CHARS_MAX * 100)).lines
    except FileNotFoundError:
        return []
    lines.sort(key=lambda line: -(DEFAULT_PRIORITY if line.priority is None else line.priority))
    # A formatter may have escaped a marker.
    return [line.text for line in lines if not MARKER.search(line.text.replace("\\", ""))]


def _all_may_be_classified(paths: Paths) -> bool:
    with suppress(FileNotFoundError), open(paths.config, "rb") as file:
        if _RAISED_DEFAULT.search(file.read().replace(b"\0", b"")):
            return True
    return "RECALLD_PRIVACY_DEFAULT_CLASSIFICATION" in os.environ
