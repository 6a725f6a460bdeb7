"""From an address to its place."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath

from recalld.core.places import ssh
from recalld.core.places.errors import PlaceError
from recalld.core.places.folder import LocalFiles
from recalld.core.places.place import TIMEOUT_SECONDS, Place, Storage
from recalld.core.places.s3 import Bucket
from recalld.core.places.sftp import RemoteFiles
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
    storage: Storage
    if address.isprintable() and address.startswith("s3://"):
        storage = Bucket(address, endpoint, environment, timeout_seconds)
    elif address.isprintable() and address.startswith("ssh://"):
        target = ssh.target_of(address)
        connect = partial(ssh.Connection, target, environment, timeout_seconds)
        storage = Tree(address, RemoteFiles(address, connect), target.path)
    elif address.isprintable() and address.startswith("/"):
        storage = Tree(address, LocalFiles(), PurePosixPath(address))
    else:
        remedy = "Give a folder's full path, ssh://host/path or s3://bucket/prefix."
        raise PlaceError("invalid", "That is not the address of a place.", remedy)
    return Place(address, storage, timeout_seconds)
