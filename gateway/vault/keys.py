"""Every use of a key: sealing records, and the keyed hashes that name things.

The master key seals only the key ring, so it can be changed without changing a token.
"""

import binascii
import os
import secrets
import string
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Self

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gateway.errors import SetupError

FORMAT_VERSION = 1
SHORTEST_MASTER_KEY = 32
_NONCE_BYTES = 12
_BASE64 = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_TO_BASE32 = bytes.maketrans(_BASE64, b"abcdefghijkmnpqrstuvwxyz23456789" * 2)


class BrokenSeal(Exception):
    """A record was changed, or was sealed with another key or for another session."""


def new_key() -> str:
    return "gwk_" + secrets.token_urlsafe(32)


def key_from_file(path: Path, *, create: bool = False) -> str:
    try:
        if create and not path.exists():
            _publish(path, new_key())
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SetupError(f"Cannot use the key file {path}: {reason}.") from None


def _publish(path: Path, key: str) -> None:
    """The file appears whole or not at all, and of two gateways that start at once, one wins."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
        file.flush()
        os.fsync(file.fileno())
    try:
        os.link(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink()


@dataclass(frozen=True)
class KeyRing:
    naming_key: bytes = field(repr=False)
    data_keys: tuple[bytes, ...] = field(repr=False)
    """A record starts with the number of the key that sealed it. The last one seals."""

    @classmethod
    def create(cls, master_key: str) -> Self:
        # Derived, so that a master key gives the same tokens even if the store is lost.
        return cls(_derive(master_key, b"naming"), (AESGCM.generate_key(256),))

    @classmethod
    def unwrap(cls, wrapped: bytes, master_key: str) -> Self:
        if wrapped[0] != FORMAT_VERSION:
            raise SetupError(
                f"The vault has format {wrapped[0]}, and this gateway reads format"
                f" {FORMAT_VERSION}. Upgrade the gateway."
            )
        try:
            content = _decrypt(AESGCM(_derive(master_key, b"wrapping")), wrapped[1:], wrapped[:1])
        except BrokenSeal:
            raise SetupError(
                "The master key does not match the vault. Set GATEWAY_KEY to the key that the vault"
                " was made with, or start with an empty vault."
            ) from None
        naming_key, *data_keys = map(bytes.fromhex, orjson.loads(content))
        return cls(naming_key, tuple(data_keys))

    def wrap(self, master_key: str) -> bytes:
        header = bytes([FORMAT_VERSION])
        content = orjson.dumps([key.hex() for key in (self.naming_key, *self.data_keys)])
        return header + _encrypt(AESGCM(_derive(master_key, b"wrapping")), content, header)

    def name(self, purpose: bytes, content: bytes) -> bytes:
        return blake2b(content, key=self.naming_key, person=purpose, digest_size=32).digest()

    def seal(self, session_id: bytes, content: bytes) -> bytes:
        return bytes([len(self._ciphers) - 1]) + _encrypt(self._ciphers[-1], content, session_id)

    def unseal(self, session_id: bytes, sealed: bytes) -> bytes:
        if len(sealed) <= _NONCE_BYTES or sealed[0] >= len(self._ciphers):
            raise BrokenSeal
        return _decrypt(self._ciphers[sealed[0]], sealed[1:], session_id)

    @cached_property
    def _ciphers(self) -> list[AESGCM]:
        return [AESGCM(key) for key in self.data_keys]


def short_name(session_key: bytes, content: bytes) -> str:
    """Twelve characters, 60 bits."""
    digest = blake2b(content, key=session_key, digest_size=9).digest()
    return binascii.b2a_base64(digest, newline=False).translate(_TO_BASE32).decode()


def _derive(master_key: str, purpose: bytes) -> bytes:
    if len(master_key) < SHORTEST_MASTER_KEY:
        raise SetupError(
            f"The master key must have at least {SHORTEST_MASTER_KEY} characters."
            " `gateway keygen` prints one."
        )
    return blake2b(master_key.encode(), person=purpose, digest_size=32).digest()


def _encrypt(cipher: AESGCM, content: bytes, associated: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, content, associated)


def _decrypt(cipher: AESGCM, sealed: bytes, associated: bytes) -> bytes:
    try:
        return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], associated)
    except InvalidTag:
        raise BrokenSeal from None
