"""The lines that an edit wrote, in any harness. Pure."""

from collections.abc import Iterator
from typing import Any

_PATCH_HEADING = "*** "
_NAMES_FILE = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
# Shorter lines, such as a brace or `return nil`, stand in any version of any file.
_TELLING_CHARS_MIN = 12


def telling(text: str) -> set[str]:
    """The lines by which a text can be known again, whatever their spacing."""
    squeezed = ("".join(line.split()) for line in text.splitlines())
    return {line for line in squeezed if len(line) >= _TELLING_CHARS_MIN}


def added(arguments: Any, name: str) -> str:
    """What a call put into the file of this name, less what was only there for context."""
    new, old = list[str](), list[str]()
    for field, text in _texts(arguments, ""):
        if "*** Begin Patch" in text and not field.startswith(("old", "new", "content")):
            new += _patched(text, name)
        elif "path" not in field:
            (old if field.startswith("old") else new).extend(text.splitlines())
    before = set(map(str.strip, old))
    return "\n".join(line for line in new if line.strip() not in before)


def _texts(value: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, field)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(each, name)


def _patched(patch: str, name: str) -> Iterator[str]:
    wanted = False
    for line in patch.splitlines():
        if line.startswith(_PATCH_HEADING):
            named = line.rstrip().endswith((f"/{name}", f" {name}"))
            wanted = named or (wanted and not line.startswith(_NAMES_FILE))
        elif wanted and line.startswith("+"):
            yield line[1:]
