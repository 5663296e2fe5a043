"""Where a vault and its keys are, and opening it."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gateway.errors import SetupError
from gateway.vault import master, stores
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

DAY = 86400


@dataclass(frozen=True, kw_only=True)
class VaultSettings:
    data_dir: Path
    master_key: str | None = field(default=None, repr=False)
    key_file: Path | None = None
    next_key: str | None = field(default=None, repr=False)
    next_key_file: Path | None = None
    vault: str | None = field(default=None, repr=False)
    session_memory_mb: int = 256

    def master_keys(self) -> master.MasterKeySource:
        if (self.master_key and self.key_file) or (self.next_key and self.next_key_file):
            raise SetupError("A key is given both in the environment and as a file. Give it once.")
        if stores.is_remote(self.vault) and not (self.master_key or self.key_file):
            raise SetupError(
                "A remote vault needs GATEWAY_KEY or --key-file, the same on every replica."
                " `gateway keygen` prints a key."
            )
        file = self.key_file or self.data_dir / master.FILE_NAME
        return master.MasterKeySource(self.master_key, file, self.next_key, self.next_key_file)

    def prepare(self) -> None:
        """Make the data folder, and for a new vault with no key given, a key."""
        keys, folder = self.master_keys(), self.data_dir
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot make the data folder {folder}: {error.strerror}.") from None
        is_given = self.master_key or self.key_file or os.path.exists(keys.file)
        if not is_given and not os.path.exists(stores.file_of(self.vault, folder)):
            master.create_key_file(keys.file)

    @asynccontextmanager
    async def opened(self, expire_days: float) -> AsyncIterator[Vault]:
        async with AsyncExitStack() as stack:
            try:
                store = stores.open_store(self.vault, self.data_dir)
                stack.push_async_callback(store.close)
                vault = await Vault.open(store, self.master_keys(), expire_days * DAY)
            except StoreError as error:
                raise SetupError(f"Cannot open the vault: {error}.") from None
            vault.memory = self.session_memory_mb << 20
            yield vault
