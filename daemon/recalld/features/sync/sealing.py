"""Signing and encrypting objects, with libsodium's Ed25519 and XChaCha20-Poly1305. Pure.

    object = encrypt(space key, public key + sign(format + name + zstd(JSON)))

An origin's id is the hash of its public key, and its objects' names begin with that id. So an
object cannot be passed off as another, or as another machine's. Even the format is encrypted.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import Aead
from nacl.signing import SigningKey, VerifyKey

from recalld_protocol.compression import zstd

FORMAT = 1
ORIGIN_CHARS = 32

# How keys begin. The two differ, so that nobody sends a whole store to a team by mistake.
PERSONAL, TEAM = "recalld-key-", "recalld-team-"

_UNPACKED_BYTES_MAX = 256 * 2**20
_PUBLIC_KEY_BYTES = 32


class Unreadable(Exception):
    """It was changed or cut, is another object, or was made with another key."""


class Newer(Exception):
    """It is genuine, and this version does not understand it."""


def new_key(kind: str = PERSONAL) -> str:
    return kind + secrets.token_hex(Aead.KEY_SIZE)


def new_seed() -> str:
    return secrets.token_hex(32)


def is_key(text: str, kind: str = PERSONAL) -> bool:
    return bool(re.fullmatch(kind + "[0-9a-f]{64}", text))


def derived(key: str, purpose: str, size: int) -> str:
    return hashlib.blake2b(purpose.encode(), key=_secret(key), digest_size=size).hexdigest()


def voucher(seed: str, origin: str) -> bytes:
    """Says, for the signing key from `seed`, that this origin speaks for it."""
    signer = SigningKey(bytes.fromhex(seed))
    return bytes(signer.verify_key) + signer.sign(origin.encode())


def vouched_by(data: bytes, origin: str) -> str:
    """The id of the key that signed a `voucher`."""
    signer, message = _verified(data)
    if message != origin.encode():
        raise Unreadable
    return signer


class Seal:
    """It also opens what was closed with an `earlier` key."""

    def __init__(self, key: str, seed: str, earlier: Sequence[str] = ()) -> None:
        self._boxes = [Aead(_secret(each)) for each in (key, *earlier)]
        self._signer = SigningKey(bytes.fromhex(seed))
        self.origin = _origin(bytes(self._signer.verify_key))
        self.space = derived(key, "space", 8)

    def close(self, name: str, value: msgspec.Struct) -> bytes:
        signed = self._signer.sign(
            bytes([FORMAT]) + name.encode() + b"\n" + zstd.compress(msgspec.json.encode(value))
        )
        return bytes(self._boxes[0].encrypt(bytes(self._signer.verify_key) + signed))

    def open(self, name: str, data: bytes, kind: Any) -> Any:
        signer, message = _verified(self._decrypted(data))
        if message[:1] > bytes([FORMAT]):
            raise Newer
        own_name, _, packed = message[1:].partition(b"\n")
        if own_name != name.encode() or not name.startswith(f"{signer}/"):
            raise Unreadable
        try:
            codec = zstd.ZstdDecompressor()
            unpacked = codec.decompress(packed, _UNPACKED_BYTES_MAX)
            if not codec.eof:
                raise Unreadable
            return msgspec.json.decode(unpacked, type=kind)
        except msgspec.ValidationError as error:
            raise Newer from error
        except (zstd.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unreadable from error

    def _decrypted(self, data: bytes) -> bytes:
        for box in self._boxes:
            with suppress(CryptoError):
                return box.decrypt(data)
        raise Unreadable


def _verified(data: bytes) -> tuple[str, bytes]:
    """The signer's id, and the message."""
    public = data[:_PUBLIC_KEY_BYTES]
    try:
        return _origin(public), VerifyKey(public).verify(data[_PUBLIC_KEY_BYTES:])
    except CryptoError as error:
        raise Unreadable from error


def _secret(key: str) -> bytes:
    return bytes.fromhex(key.rpartition("-")[2])


def _origin(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:ORIGIN_CHARS]
