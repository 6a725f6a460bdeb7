"""What a client can tell about privacy when the daemon cannot be asked."""

import os
import re
from contextlib import suppress

from recalld_protocol.paths import Paths

MARKER = re.compile(r"\[/?(?:recalld|ds4):", re.IGNORECASE)


def mentions(paths: Paths, *keys: str) -> bool:
    """Whether any such key of [privacy] may be set. Only the daemon can tell what it allows."""
    with suppress(FileNotFoundError), open(paths.config, "rb") as file:
        content = file.read().replace(b"\0", b"")
        if any(key.encode() in content for key in keys):
            return True
    return any(f"RECALLD_PRIVACY_{key.upper()}" in os.environ for key in keys)
