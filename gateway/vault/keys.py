"""Every use of a key: sealing records, and the keyed hashes that name things.

The master key seals only the key ring, so it can be changed without changing a token.
"""

import binascii
import os
import secrets
import string
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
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


@dataclass(frozen=True)
class KeyRing:
    naming_key: bytes = field(repr=False)
    data_keys: tuple[tuple[int, bytes], ...] = field(repr=False)
    """Each with the number that starts the batches sealed with it. The last one seals."""

    @classmethod
    def create(cls, master_key: str) -> Self:
        # Derived, so that a master key gives the same tokens even if the store is lost.
        return cls(_derive(master_key, b"naming"), ((0, AESGCM.generate_key(256)),))

    @classmethod
    def unwrap(cls, wrapped: bytes, master_keys: list[str]) -> Self:
        if wrapped[0] != FORMAT_VERSION:
            raise SetupError(
                f"The vault has format {wrapped[0]}, and this gateway reads format"
                f" {FORMAT_VERSION}. Upgrade the gateway."
            )
        for cipher in [AESGCM(_derive(key, b"wrapping")) for key in master_keys]:
            with suppress(BrokenSeal):
                ring = orjson.loads(_decrypt(cipher, wrapped[1:], wrapped[:1]))
                data_keys = tuple((number, bytes.fromhex(key)) for number, key in ring["data"])
                return cls(bytes.fromhex(ring["naming"]), data_keys)
        raise SetupError(
            "The master key does not match the vault. Set GATEWAY_KEY to the key that the vault"
            " was made with, or start with an empty vault."
        )

    def wrap(self, master_key: str) -> bytes:
        header = bytes([FORMAT_VERSION])
        data_keys = [(number, key.hex()) for number, key in self.data_keys]
        content = orjson.dumps({"naming": self.naming_key.hex(), "data": data_keys})
        return header + _encrypt(AESGCM(_derive(master_key, b"wrapping")), content, header)

    def with_new_data_key(self) -> Self:
        number = (self.data_keys[-1][0] + 1) % 256
        return replace(self, data_keys=(*self.data_keys, (number, AESGCM.generate_key(256))))

    def without_old_data_keys(self) -> Self:
        return replace(self, data_keys=self.data_keys[-1:])

    def name(self, purpose: bytes, content: bytes) -> bytes:
        return blake2b(content, key=self.naming_key, person=purpose, digest_size=32).digest()

    def seal(self, session_id: bytes, content: bytes) -> bytes:
        number = self.data_keys[-1][0]
        return bytes([number]) + _encrypt(self._ciphers[number], content, session_id)

    def unseal(self, session_id: bytes, sealed: bytes) -> bytes:
        if len(sealed) <= _NONCE_BYTES or sealed[0] not in self._ciphers:
            raise BrokenSeal
        return _decrypt(self._ciphers[sealed[0]], sealed[1:], session_id)

    @cached_property
    def _ciphers(self) -> dict[int, AESGCM]:
        return {number: AESGCM(key) for number, key in self.data_keys}


def short_names(session_key: bytes, contents: Iterable[bytes]) -> list[str]:
    """For each, twelve characters: 60 bits."""
    keyed, digests = blake2b(key=session_key, digest_size=9), []
    for content in contents:
        state = keyed.copy()
        state.update(content)
        digests.append(state.digest())
    names = binascii.b2a_base64(b"".join(digests), newline=False).translate(_TO_BASE32).decode()
    return [names[start : start + 12] for start in range(0, len(names), 12)]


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
