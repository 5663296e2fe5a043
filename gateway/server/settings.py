"""How the process is run, as opposed to what the policy says."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    policy: str | None = None
    upstream: str | None = None
    host: str = "127.0.0.1"
    port: int = 8787
    master_key: str | None = field(default=None, repr=False)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
