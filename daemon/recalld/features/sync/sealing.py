"""Signing and encrypting objects, with libsodium's Ed25519 and XChaCha20-Poly1305. Pure.

    object = encrypt(space key, public key + sign(format + name + zstd(JSON)))

An origin's id is the hash of its public key, and its objects' names begin with that id. So an
object cannot be passed off as another, or as another machine's. Even the format is encrypted.
"""

import hashlib
import re
import secrets
from typing import Any

import msgspec
import zstandard
from nacl.exceptions import CryptoError
from nacl.secret import Aead
from nacl.signing import SigningKey, VerifyKey

FORMAT = 1
ORIGIN_CHARS = 32

_KEY = re.compile(r"recalld-key-([0-9a-f]{64})")
_PUBLIC_KEY_BYTES = 32


class Unreadable(Exception):
    """It was changed or cut, is another object, or was made with another key."""


class Newer(Exception):
    """It is genuine, and this version does not understand it."""


def new_key() -> str:
    return f"recalld-key-{secrets.token_hex(Aead.KEY_SIZE)}"


def new_seed() -> str:
    return secrets.token_hex(32)


def is_key(text: str) -> bool:
    return bool(_KEY.fullmatch(text))


class Seal:
    def __init__(self, key: str, seed: str) -> None:
        secret = bytes.fromhex(key.rpartition("-")[2])
        self._box = Aead(secret)
        self._signer = SigningKey(bytes.fromhex(seed))
        self.origin = _origin(bytes(self._signer.verify_key))
        self.space = hashlib.blake2b(b"space", key=secret, digest_size=8).hexdigest()

    def close(self, name: str, value: msgspec.Struct) -> bytes:
        signed = self._signer.sign(
            bytes([FORMAT]) + name.encode() + b"\n" + zstandard.compress(msgspec.json.encode(value))
        )
        return bytes(self._box.encrypt(bytes(self._signer.verify_key) + signed))

    def open(self, name: str, data: bytes, kind: Any) -> Any:
        try:
            plain = self._box.decrypt(data)
            public, signed = plain[:_PUBLIC_KEY_BYTES], plain[_PUBLIC_KEY_BYTES:]
            message = VerifyKey(public).verify(signed)
        except CryptoError as error:
            raise Unreadable from error
        if message[0] > FORMAT:
            raise Newer
        own_name, _, packed = message[1:].partition(b"\n")
        if own_name != name.encode() or not name.startswith(f"{_origin(public)}/"):
            raise Unreadable
        try:
            return msgspec.json.decode(zstandard.decompress(packed), type=kind)
        except msgspec.ValidationError as error:
            raise Newer from error


def _origin(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:ORIGIN_CHARS]
