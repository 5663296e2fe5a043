"""Bytes that wait on disk because they are too many for memory."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Literal, Self

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from gateway.core.last_check import Cleared
from gateway.errors import Refusal

_IN_MEMORY = 1 << 20
_PIECE = 1 << 18


class Spool:
    """The file has no name, and its key is only ever in this object. Write first, then read."""

    def __init__(self) -> None:
        self.size = 0
        self._cipher = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(os.urandom(16)))
        self._encryptor = self._cipher.encryptor()
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # a full disk has been reported by then
            self._file.close()

    def write(self, data: bytes) -> None:
        with _on_disk():
            self._file.write(self._encryptor.update(data))
        self.size += len(data)

    def __iter__(self) -> Iterator[bytes]:
        decryptor = self._cipher.decryptor()
        for position in range(0, self.size, _PIECE):
            with _on_disk():
                self._file.seek(position)
                piece = self._file.read(_PIECE)
            yield decryptor.update(piece)


class Parcel:
    """The long middle of a request's body. It takes only what the last check has cleared."""

    def __init__(self, spool: Spool, separator: Literal[b"", b","] = b"") -> None:
        self.marker = secrets.token_hex(16).encode()
        """Stands in its place while the rest of the request is protected."""
        self._spool = spool
        self._separator = separator

    @property
    def size(self) -> int:
        return self._spool.size

    def add(self, cleared: Cleared) -> None:
        self._spool.write((self._separator if self.size else b"") + cleared.body)

    def size_within(self, cleared: Cleared) -> int:
        return len(cleared.body) - len(self.marker) + self.size

    def within(self, cleared: Cleared) -> Iterator[bytes]:
        before, after = cleared.body.split(self.marker)
        return filter(None, chain([before], self._spool, [after]))


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError:
        message = "The gateway has no room for the upload in its temporary folder (TMPDIR)."
        raise Refusal("overloaded", message) from None
