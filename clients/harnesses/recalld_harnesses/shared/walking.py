"""Listing a folder of transcripts. Dotfile managers and second disks leave links in it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress


def files_in(folder: str) -> Iterator[str]:
    """Links are followed, but for those that lead back up or to a folder that was listed."""
    if os.path.isfile(folder):
        yield folder
    top = os.path.realpath(folder)
    seen = {top}
    for parent, folders, files in os.walk(top, followlinks=True):
        yield from (os.path.join(parent, name) for name in files)
        for name in sorted(folders):
            real = os.path.realpath(os.path.join(parent, name))
            if real in seen or top.startswith(f"{real.rstrip('/')}/"):
                folders.remove(name)
            seen.add(real)


def folder_named(
    name: str, encoded: Callable[[str], str], is_named: Callable[[str, str], bool], top: str = "/"
) -> str | None:
    """The folder whose path a harness has made into this name.

    A dash may stand for a slash, a dot or a space, so only the file system can tell.
    """
    with suppress(OSError):
        for child in (os.path.join(top, each) for each in sorted(os.listdir(top))):
            if is_named(child, name) and os.path.isdir(child):
                return child
            may_hold = name.startswith(f"{encoded(child)}-")
            if may_hold and (found := folder_named(name, encoded, is_named, child)):
                return found
    return None
