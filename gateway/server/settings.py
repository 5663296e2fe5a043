"""How the process is run, as opposed to what the policy says."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gateway.errors import SetupError
from gateway.vault import master, stores


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    policy: str | None = None
    upstream: str | None = None
    host: str = "127.0.0.1"
    port: int = 8787
    master_key: str | None = field(default=None, repr=False)
    key_file: Path | None = None
    next_key: str | None = field(default=None, repr=False)
    next_key_file: Path | None = None
    vault: str | None = field(default=None, repr=False)
    session_memory_mb: int = 256
    workers: int = 1
    tls_cert: Path | None = None
    tls_key: Path | None = None
    audit: Literal["file", "stdout"] = "file"
    audit_file_mb: float = 100
    inspector_key: str | None = field(default=None, repr=False)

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
