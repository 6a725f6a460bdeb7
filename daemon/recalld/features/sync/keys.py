"""The file with a store's two secrets: the space's key, and the seed of its own signing key.

It is in no log, backup or export. It names the folder and the epoch that it was made for, so that a
copied or restored store can tell that it must become a new origin.
"""

from pathlib import Path

import msgspec

from recalld.core.host import platform
from recalld.core.log import disk
from recalld.features.sync import sealing
from recalld_protocol.paths import Paths


class Keys(msgspec.Struct, kw_only=True, frozen=True):
    key: str
    seed: str
    folder: str
    epoch: str

    def seal(self) -> sealing.Seal:
        return sealing.Seal(self.key, self.seed)


def path_of(paths: Paths) -> Path:
    return Path(paths.data, "sync-keys.json")


def fresh(paths: Paths, key: str, epoch: str) -> Keys:
    return Keys(key=key, seed=sealing.new_seed(), folder=folder_mark(paths), epoch=epoch)


def folder_mark(paths: Paths) -> str:
    folder = Path(paths.data).resolve()
    return platform.birthmark(folder) or f"{folder.stat().st_ino} {folder}"


def load(paths: Paths) -> Keys | None:
    """None if the file is gone or damaged."""
    try:
        keys = msgspec.json.decode(path_of(paths).read_bytes(), type=Keys)
        keys.seal()
    except (FileNotFoundError, ValueError):
        return None
    return keys


def save(paths: Paths, keys: Keys) -> None:
    disk.write_file(path_of(paths), msgspec.json.encode(keys) + b"\n")


def remove(paths: Paths) -> None:
    disk.remove(path_of(paths))
