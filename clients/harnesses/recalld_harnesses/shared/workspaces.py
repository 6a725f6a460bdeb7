"""The folder that a window of VS Code or Cursor has open."""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from recalld_harnesses.shared.notes import text_of
from recalld_harnesses.shared.wiring import json_text


def path_of(uri: object) -> str | None:
    """Of a URI, as text or in parts. None unless it names a file on this machine."""
    if isinstance(uri, str):
        parts = urlsplit(uri)
        uri = {"scheme": parts.scheme, "path": unquote(parts.path)}
    is_local = isinstance(uri, dict) and uri.get("scheme", "file") == "file"
    path = uri.get("path") if isinstance(uri, dict) and is_local else None
    return path if isinstance(path, str) else None


def folder_of(storage: Path) -> str | None:
    """Of one folder in `workspaceStorage`. Of a workspace with several, the first."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        opened = json.loads(text_of(storage / "workspace.json"))
        if not (file := path_of(opened.get("workspace"))):
            return path_of(opened.get("folder"))
        first = json.loads(json_text.plain(text_of(file)))["folders"][0]
        named = path_of(first.get("uri")) or first["path"]
        return os.path.normpath(os.path.join(os.path.dirname(file), named))
    return None
