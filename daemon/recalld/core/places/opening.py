"""From an address to its place."""

import os
from collections.abc import Mapping
from pathlib import PurePosixPath

from recalld.core.places.errors import PlaceError
from recalld.core.places.folder import LocalFiles
from recalld.core.places.place import TIMEOUT_SECONDS, Place
from recalld.core.places.tree import Tree


def open_place(
    address: str,
    *,
    endpoint: str = "",
    environment: Mapping[str, str] = os.environ,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Place:
    """Checks the address and makes no request. A new place needs `create` before anything else.

    `endpoint` is the URL of an S3-compatible server. `environment` is where a bucket's credentials
    are looked up, and what `ssh` runs in.
    """
    if not address.startswith("/") or not address.isprintable():
        raise PlaceError("invalid", f"{address!r} is not a place.", "Give a folder's full path.")
    return Place(address, Tree(address, LocalFiles(), PurePosixPath(address)), timeout_seconds)
