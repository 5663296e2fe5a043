"""How to start each proxy that is measured, with masking on and every upstream at the mock."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import Launch

ROOT = Path(__file__).resolve().parent.parent
RELAY, GATEWAY = "relay", "gateway"


@dataclass(frozen=True)
class Site:
    """Where and how one proxy runs."""

    program: str
    upstream: str
    port: int
    folder: Path
    policy: Path
    workers: int


@dataclass(frozen=True)
class Proxy:
    program: str
    launch: Callable[[Site], Launch]

    def find(self, peers: Path | None) -> str | None:
        """Beside this Python, in a virtual environment inside `peers`, or on PATH."""
        folders = [Path(sys.executable).parent, *(sorted(peers.glob("*/bin")) if peers else ())]
        path = os.pathsep.join([*map(str, folders), *os.get_exec_path()])
        found = shutil.which(self.program, path=path)
        return found and os.path.abspath(found)


def _relay(site: Site) -> Launch:
    command = [site.program, "-m", "benchmarks.relay", site.upstream, str(site.port)]
    return Launch(command, {"PYTHONPATH": str(ROOT)})


def _gateway(site: Site) -> Launch:
    flags = {
        "policy": site.policy,
        "upstream": f"{site.upstream}/v1",
        "port": site.port,
        "data-dir": site.folder / "data",
    }
    if site.workers > 1:
        flags["workers"] = site.workers
    command = [site.program, "serve", *(f"--{name}={value}" for name, value in flags.items())]
    # This checkout's code is measured, whichever copy is installed.
    return Launch(command, {"PYTHONPATH": str(ROOT)}, ready_path="/readyz")


def _llm_redact(site: Site) -> Launch:
    config = site.folder / "config.toml"
    providers = "".join(
        f'[providers.{name}]\nupstream_base_url = "{site.upstream}"\n'
        for name in ("openai", "anthropic", "gemini", "cohere", "ollama")
    )
    config.write_text(
        f'host = "127.0.0.1"\nport = {site.port}\n{providers}[vault]\nbackend = "sqlite"\n'
    )
    command = [site.program, "serve", "--config", str(config)]
    return Launch(command, {"XDG_DATA_HOME": str(site.folder)})


def _maskflow(site: Site) -> Launch:
    env = {
        "MASKFLOW_GATEWAY_OPENAI_BASE_URL": f"{site.upstream}/v1",
        "MASKFLOW_GATEWAY_ANTHROPIC_BASE_URL": f"{site.upstream}/v1",
        "MASKFLOW_GATEWAY_NER": "0",
    }
    command = [site.program, "--host", "127.0.0.1", "--port", str(site.port), "--workers", "1"]
    return Launch(command, env)


PROXIES = {
    RELAY: Proxy(sys.executable, _relay),
    GATEWAY: Proxy("gateway", _gateway),
    "llm-redact-proxy": Proxy("llm-redact", _llm_redact),
    "maskflow-gateway": Proxy("maskflow-gateway", _maskflow),
}
