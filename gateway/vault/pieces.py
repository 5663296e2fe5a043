"""The early pieces of an upload. They wait in the store, encrypted, where any worker finds them."""

import asyncio
import base64

from gateway.errors import Refusal
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_RECORD_BYTES = 1 << 19


class Pieces:
    def __init__(self, vault: Vault, upload_id: str, expires: int) -> None:
        self._vault = vault
        self._id = vault.keys.name(b"upload pieces", upload_id.encode())
        self._expires = expires

    async def add(self, offset: int, piece: bytes) -> None:
        """A piece that is sent again takes the place of the first."""
        try:
            for start in range(0, len(piece), _RECORD_BYTES):
                content = base64.b64encode(piece[start : start + _RECORD_BYTES]).decode()
                record = ["memo", str(offset + start), self._expires, content]
                await self._vault.sealed.append(self._id, [record])
                await asyncio.sleep(0)
        except StoreError as error:
            raise _unavailable(error) from None

    async def take(self, size: int) -> bytes:
        """All that came before this offset. The store keeps none of it."""
        log, content = self._vault.new_log(self._id), bytearray()
        try:
            if size:
                await log.catch_up(self._vault.sealed)
                await self._vault.sealed.rewrite(self._id, None, (), self._expires)
        except StoreError as error:
            raise _unavailable(error) from None
        while len(content) < size and (piece := log.session.recall(str(len(content)))):
            content += base64.b64decode(piece)
            await asyncio.sleep(0)
        if len(content) != size:
            raise Refusal("invalid_request", "A piece of the upload is missing. Start it again.")
        return bytes(content)


def _unavailable(error: StoreError) -> Refusal:
    message = f"The gateway's vault cannot keep the upload's pieces ({error}). Try again."
    return Refusal("vault_unavailable", message)
