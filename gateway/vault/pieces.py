"""The early pieces of an upload. They wait in the store, encrypted, where any worker finds them."""

import asyncio
import base64
import time

from msgspec import Struct

from gateway.errors import Refusal
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_RECORD_BYTES = 1 << 19
_LEAST_COUNTED = 1 << 18
"""So that tiny pieces are few too."""


class Pieces:
    def __init__(self, vault: Vault, upload_id: str, expires: int) -> None:
        self._vault = vault
        self.id = vault.keys.name(b"upload pieces", upload_id.encode())
        self.expires = expires

    async def add(self, offset: int, piece: bytes) -> int:
        """A piece that is sent again takes the place of the first. Gives its number in the log."""
        number = 0
        try:
            for start in range(0, len(piece), _RECORD_BYTES):
                content = base64.b64encode(piece[start : start + _RECORD_BYTES]).decode()
                record = ["memo", str(offset + start), self.expires, content]
                number, _ = await self._vault.sealed.append(self.id, [record])
                await asyncio.sleep(0)
        except StoreError as error:
            raise _unavailable(error) from None
        return number

    async def take(self, size: int) -> bytes:
        """All that came before this offset. The store keeps none of it."""
        log, content = self._vault.new_log(self.id), bytearray()
        try:
            if size:
                await log.catch_up(self._vault.sealed)
                await self._vault.sealed.rewrite(self.id, None, (), self.expires)
        except StoreError as error:
            raise _unavailable(error) from None
        while len(content) < size and (piece := log.session.recall(str(len(content)))):
            content += base64.b64decode(piece)
            await asyncio.sleep(0)
        if len(content) != size:
            raise Refusal("invalid_request", "A piece of the upload is missing. Start it again.")
        return bytes(content)


class _Waiting(Struct):
    pieces: Pieces
    caller: str
    size: int = 0
    last_number: int = 0


class Unfinished:
    """Bounds what one worker leaves in the store: a share for each caller, and two in all."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._uploads: dict[bytes, _Waiting] = {}

    async def add(self, pieces: Pieces, offset: int, piece: bytes, caller: str, share: int) -> None:
        size = max(len(piece), _LEAST_COUNTED)
        if not self._has_room(caller, size, share):
            await self._forget_ended()
        if not self._has_room(caller, size, share):
            raise Refusal(
                "overloaded",
                "Too many uploads were begun and not finished (limits.buffered_bytes). Finish"
                " them, or try again: each expires an hour after its start.",
            )
        upload = self._uploads.setdefault(pieces.id, _Waiting(pieces, caller))
        upload.size += size
        try:
            upload.last_number = await pieces.add(offset, piece) or upload.last_number
        except Refusal:
            upload.size -= size
            raise

    def _has_room(self, caller: str, size: int, share: int) -> bool:
        uploads = self._uploads.values()
        own = size + sum(upload.size for upload in uploads if upload.caller == caller)
        return own <= share and size + sum(upload.size for upload in uploads) <= 2 * share

    async def _forget_ended(self) -> None:
        """Any worker may have finished an upload, so the store is asked."""
        try:
            for log_id, upload in list(self._uploads.items()):
                is_live = upload.size and upload.pieces.expires > time.time()
                read = self._vault.sealed.read
                if not (is_live and (await read(log_id, upload.last_number)).continues):
                    self._uploads.pop(log_id, None)
        except StoreError as error:
            raise _unavailable(error) from None


def _unavailable(error: StoreError) -> Refusal:
    message = f"The gateway's vault cannot keep the upload's pieces ({error}). Try again."
    return Refusal("vault_unavailable", message)
