"""Running one command, with a gateway of its own between it and the providers."""

import asyncio
import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import click

from gateway.errors import SetupError
from gateway.observe.metrics import Metrics
from gateway.policy.checks import url_problems
from gateway.policy.load import load_policy
from gateway.policy.model import Policy, Upstream
from gateway.protocols.routes import protocol_for, protocols_of_vendor
from gateway.server.run import running
from gateway.server.settings import Settings


class _Vendor(NamedTuple):
    variables: tuple[str, ...]
    path: str
    """One of its routes, by which the vendor's protocols are found."""
    version: str
    """What its SDKs put after the base URL. OpenAI's expect it in the URL."""


_OPENAI = _Vendor(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "/v1/chat/completions", "")
_VENDORS = (
    _OPENAI,
    _Vendor(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), "/v1/messages", "/v1"),
    _Vendor(("GOOGLE_GEMINI_BASE_URL",), "/v1beta/models/m:generateContent", "/v1beta"),
)
_BEDROCK = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL")


def run_behind_gateway(settings: Settings, command: tuple[str, ...]) -> int:
    return asyncio.run(_run(settings, command))


async def _run(settings: Settings, command: tuple[str, ...]) -> int:
    policy = load_policy(settings.policy)
    follows_environment = not (settings.upstream or policy.upstream or policy.upstream_key)
    if follows_environment:
        policy = _with_earlier_base_urls(policy)
    # One command is one user, whose sign-in token may change while it runs.
    policy = policy.model_copy(update={"single_user": not policy.clients})
    async with running(settings, policy) as started:
        earlier = _earlier_url(_OPENAI) if follows_environment else ""
        has_version = not earlier or urlsplit(earlier).path.strip("/")
        openai_url = started.url + ("/v1" if has_version else "")
        if Path(command[0]).stem == "codex":  # it does not read OPENAI_BASE_URL
            command = (command[0], "-c", f'openai_base_url="{openai_url}"', *command[1:])
        environment = _environment(started.url, openai_url)
        if any("bedrock" in upstream.protocols for upstream in policy.upstreams):
            environment |= dict.fromkeys(_BEDROCK, started.url)
        status = await _child(command, environment)
    click.echo("\n".join(_summary(started.gateway.metrics)), err=True)
    return status


def _earlier_url(vendor: _Vendor) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in vendor.variables)), "")


def _with_earlier_base_urls(policy: Policy) -> Policy:
    """What the policy's `upstreams` do not take goes where it would have gone without us."""
    upstreams = list(policy.upstreams)
    for vendor in _VENDORS:
        protocol, url = protocol_for("POST", vendor.path, {}), _earlier_url(vendor)
        assert protocol
        if any(url_problems(url or None, ("upstream",))):
            raise SetupError(f"{vendor.variables[0]} is not a URL. Correct it, or unset it.")
        if url and urlsplit(url).path.strip("/"):
            url = url.rstrip("/") + vendor.version
        if url or not policy.upstreams:
            entry = {"url": url or protocol.official_url, "pass_key": True}
            upstreams.append(
                Upstream.model_validate(entry | {"protocols": protocols_of_vendor(protocol)})
            )
    return policy.model_copy(update={"upstreams": tuple(upstreams)})


def _environment(url: str, openai_url: str) -> dict[str, str]:
    """Without the gateway's own settings, which hold the master key and the vault's password."""
    variables = {name: v for name, v in os.environ.items() if not name.startswith("GATEWAY_")}
    for vendor in _VENDORS:
        variables |= dict.fromkeys(vendor.variables, openai_url if vendor is _OPENAI else url)
    # Raw requests must not take a detour through a proxy on their way to us.
    direct = variables.get("no_proxy") or variables.get("NO_PROXY")
    direct = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    return variables | {
        "NO_PROXY": direct,
        "no_proxy": direct,
        "GATEWAY_URL": url,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",  # traces hold raw data, and ignore the base URL
    }


async def _child(command: tuple[str, ...], environment: dict[str, str]) -> int:
    """The command's exit status, as a shell would give it."""
    try:
        child = await asyncio.create_subprocess_exec(*command, env=environment)
    except OSError as error:
        click.echo(f"Error: Cannot run {command[0]}: {error.strerror}.", err=True)
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None

    def pass_on(number: signal.Signals) -> None:
        # A terminal sends Ctrl-C to the child as well, and a second one makes many agents quit.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_the_terminal():
            with suppress(ProcessLookupError):
                child.send_signal(number)

    for name in "SIGINT SIGQUIT SIGTERM SIGHUP SIGUSR1 SIGUSR2".split():
        asyncio.get_running_loop().add_signal_handler(
            signal.Signals[name], pass_on, signal.Signals[name]
        )
    status = await child.wait()
    return status if status >= 0 else 128 - status


def _has_the_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _summary(metrics: Metrics) -> Iterator[str]:
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]

    def counts(metric: str, label: str) -> str:
        totals: Counter[str] = Counter()
        for sample in samples:
            if sample.name == f"gateway_{metric}_total":
                totals[sample.labels[label]] += int(sample.value)
        return ", ".join(f"{name} {count}" for name, count in totals.most_common() if count)

    if not (requests := counts("requests", "protocol")):
        yield "gateway: no request came through. A command with its own base URL is not protected."
        return
    yield f"gateway: requests: {requests}"
    yield f"gateway: protected: {counts('leaks_blocked', 'class') or 'nothing was found'}"
    if calls := counts("tool_calls", "decision"):
        yield f"gateway: tool calls: {calls}"
    if refusals := counts("refusals", "code"):
        yield f"gateway: refused: {refusals}"
