"""What the vault asks of storage: for each session, an ordered log of sealed batches."""

from typing import Protocol


class StoreError(Exception):
    """The store cannot be read or written. The message is safe to show."""


class Store(Protocol):
    async def key_ring(self, proposed: bytes) -> bytes:
        """The wrapped key ring. An empty store takes the proposed one."""

    async def read(self, session_id: bytes, after: int) -> list[tuple[int, bytes]]:
        """The batches whose number is greater than `after`, in order."""

    async def append(
        self, session_id: bytes, sealed: bytes, expires: float, *, replacing: bool = False
    ) -> int:
        """Add a batch, in place of all the earlier ones if `replacing`, and give its number."""

    async def sweep(self, now: float) -> None:
        """Free the space of expired batches."""

    async def check(self) -> None:
        """Raise StoreError unless a write would succeed."""

    async def close(self) -> None: ...
