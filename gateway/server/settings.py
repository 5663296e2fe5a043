"""How the process is run, as opposed to what the policy says."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gateway.vault.opening import VaultSettings


@dataclass(frozen=True, kw_only=True)
class Settings(VaultSettings):
    policy: str | None = None
    upstream: str | None = None
    host: str = "127.0.0.1"
    port: int = 8787
    workers: int = 1
    tls_cert: Path | None = None
    tls_key: Path | None = None
    audit: Literal["file", "stdout"] = "file"
    audit_file_mb: float = 100
    inspector_key: str | None = field(default=None, repr=False)
