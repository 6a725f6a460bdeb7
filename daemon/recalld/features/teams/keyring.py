"""A store's secrets for one team, and which key may open whose objects.

The file is in no log, backup or export. A new key is passed on by hand, and never through the
place, which the member who is shut out may still reach.
"""

from pathlib import Path
from typing import Annotated

import msgspec

from recalld.core.log import disk
from recalld.features.sync import sealing
from recalld.features.sync.sealing import TEAM, Seal
from recalld_protocol.paths import Paths


class Card(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What one key's holders must know. Each origin keeps a copy in the place, sealed with it.

    The `earlier` keys count only for the origins that were `kept` when this one was made, and for
    as many pages of the `closed` ones as had been read by then.
    """

    team: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    earlier: tuple[Annotated[str, msgspec.Meta(pattern=rf"\A{TEAM}[0-9a-f]{{64}}\Z")], ...] = ()
    kept: tuple[str, ...] = ()
    closed: dict[str, int] = {}
    replaced: bool = False


class Keyring(msgspec.Struct, kw_only=True, frozen=True):
    """`member` and `seed` are the seeds of two signing keys: the person's and the origin's.

    `former` are the keys that this store has had. `folder` and `epoch` tell a copied or restored
    store that it must become a new origin. Without a `key`, the store has left.
    """

    member: str
    seed: str
    folder: str
    epoch: str
    card: Card
    key: str = ""
    former: tuple[str, ...] = ()

    def seal(self, key: str | None = None) -> Seal:
        return Seal(key or self.key, self.seed)

    def seal_for(self, origin: str) -> Seal:
        trusted = origin in self.card.kept or origin in self.card.closed
        return Seal(self.key, self.seed, self.card.earlier if trusted else ())

    def voucher(self) -> bytes:
        return sealing.voucher(self.member, self.seal().origin)

    def member_id(self) -> str:
        return sealing.vouched_by(self.voucher(), self.seal().origin)


def card_name(origin: str, seal: Seal) -> str:
    return f"{origin}/k{seal.space}"


def path_of(paths: Paths, team: str) -> Path:
    return Path(paths.data, f"team-keys-{team}.json")


def load(paths: Paths, team: str) -> Keyring | None:
    """None if the file is gone or damaged."""
    try:
        found = msgspec.json.decode(path_of(paths, team).read_bytes(), type=Keyring)
        if found.key:
            found.member_id()
    except (FileNotFoundError, ValueError):
        return None
    return found


def save(paths: Paths, keyring: Keyring) -> None:
    disk.write_file(path_of(paths, keyring.card.team), msgspec.json.encode(keyring) + b"\n")
