"""Listing a folder of transcripts. Dotfile managers and second disks leave links in it."""

import os
from collections.abc import Iterator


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
