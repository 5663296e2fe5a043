"""What the vault asks of storage: for each session, an ordered log of sealed batches."""

from typing import Protocol

from msgspec import Struct

PAGE = 32
"""How many batches one read gives at most."""


class StoreError(Exception):
    """The store cannot be read or written. The message is safe to show."""


class Unreachable(StoreError):
    """The store is away, and may come back with less than it had."""


class OtherKeyRing(StoreError):
    """Nothing was written, because the store no longer has the key ring that sealed it."""

    def __init__(self) -> None:
        super().__init__("its keys have just changed")


class Batch(Struct):
    sealed: bytes
    expires: float


class Page(Struct):
    continues: bool
    """Whether the store still holds the batch after which the page was asked for."""
    batches: list[tuple[int, bytes]]
    """Each with its number. Numbers grow, and are never used again."""


class Store(Protocol):
    """`ring` is always the wrapped key ring, which a write must match."""

    async def key_ring(self, proposed: bytes, replacing: bytes = b"") -> bytes:
        """The ring in force. The proposed one is taken in place of none, or of `replacing`."""

    async def read(self, session_id: bytes, after: int) -> Page:
        """The next batches, in order. `after` is 0 at first."""

    async def append(self, session_id: bytes, batch: Batch, ring: bytes) -> int:
        """Add a batch, and give its number."""

    async def rewrite(
        self, session_id: bytes, up_to: int | None, batches: list[Batch], ring: bytes
    ) -> bool:
        """In one step, put `batches` in place of those numbered up to `up_to`, or of all.

        Later batches are numbered anew, to follow them. False if batch `up_to` is gone.
        """

    async def session_ids(self) -> list[bytes]: ...

    async def sweep(self, now: float) -> None:
        """Free the space of what has expired or was rewritten."""

    async def sync(self) -> None:
        """Return once all that was read or written here would outlast a power failure."""

    async def check(self) -> None:
        """Raise StoreError unless a write would succeed and be kept."""

    async def close(self) -> None: ...
