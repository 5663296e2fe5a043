"""How to start each proxy that is measured, with masking on and every upstream at the mock."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chat import MODEL
from benchmarks.processes import Launch, free_port

ROOT = Path(__file__).resolve().parent.parent
RELAY, GATEWAY = "relay", "gateway"
_FETCHED = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
LITELLM_OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in _FETCHED.split()} | {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "HF_HUB_OFFLINE": "1",
}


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
    only_by_name: bool = False
    """Too slow for rounds of the usual size."""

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


def _litellm_with_presidio(site: Site) -> Launch:
    presidio_port = free_port()
    model = {"model": f"openai/{MODEL}", "api_key": "any", "api_base": f"{site.upstream}/v1"}
    masking = {"guardrail": "presidio", "mode": "pre_call", "default_on": True}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "guardrails": [
            {"guardrail_name": "pii", "litellm_params": masking | {"output_parse_pii": True}}
        ],
        "general_settings": {"master_key": "benchmark-key"},
    }
    (site.folder / "litellm.yaml").write_text(json.dumps(settings))
    env = LITELLM_OFFLINE | {
        f"PRESIDIO_{part}_API_BASE": f"http://127.0.0.1:{presidio_port}"
        for part in ("ANALYZER", "ANONYMIZER")
    }
    # -P, or the modules beside the script would hide those of the standard library.
    python, script = Path(site.program).with_name("python"), ROOT / "benchmarks/presidio_service.py"
    flags = f"--config litellm.yaml --host 127.0.0.1 --port {site.port} --telemetry False".split()
    command = [str(python), "-P", str(script), str(presidio_port), site.program, *flags]
    return Launch(command, env, ready_path="/health/liveliness")


PROXIES = {
    RELAY: Proxy(sys.executable, _relay),
    GATEWAY: Proxy("gateway", _gateway),
    "llm-redact-proxy": Proxy("llm-redact", _llm_redact),
    "maskflow-gateway": Proxy("maskflow-gateway", _maskflow),
    "litellm-presidio": Proxy("litellm", _litellm_with_presidio, only_by_name=True),
}
