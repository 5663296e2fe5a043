"""`gateway serve`, as a process."""

import asyncio
import json
import signal
import socket
import sqlite3
import ssl
from contextlib import closing
from datetime import UTC, datetime, timedelta

import aiohttp
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.vault.keys import new_key
from tests.production.errand import (
    POLICY,
    STEM,
    assert_whole,
    errand,
    is_served,
    metric,
    model,
    says,
    secret,
)
from tests.support.process import eventually, is_running, run_gateway
from tests.support.provider import sse


def slowly(seen):
    first, *rest = model(seen).body
    return sse([first, 1, *rest])


@pytest.mark.parametrize("workers", [1, 2])
async def test_sigterm_lets_a_stream_finish(serve, provider, workers):
    gateway = await serve(POLICY, "--workers", workers)
    provider.answer = slowly
    streaming = asyncio.create_task(gateway.post(errand(1, stream=True)))
    await eventually(lambda: provider.seen)
    gateway.process.terminate()
    body = (await streaming).body
    assert secret(1).encode() in body
    assert body.endswith(b"[DONE]\n\n")
    assert await gateway.process.wait() == 0
    assert gateway.audit()[-1]["status"] == 200


async def test_draining_ends_at_its_limit(serve, provider):
    gateway = await serve("limits: {drain_seconds: 0}")
    provider.answer = sse([60])
    streaming = asyncio.create_task(gateway.post(says("hi", stream=True)))
    await eventually(lambda: provider.seen)
    gateway.process.terminate()
    with pytest.raises(aiohttp.ClientError):
        await streaming
    assert await gateway.process.wait() == 0


async def test_its_files_are_private_and_hold_no_value(serve):
    gateway = await serve(POLICY)
    assert f'OpenAI(base_url="{gateway.url}/v1")' in gateway.output
    assert await is_served(gateway)
    await gateway.post(b'{"' + STEM.encode(), headers={"x-gateway-session": STEM})
    await gateway.request("GET", f"/{STEM}?{STEM}", key=STEM)
    files = list(gateway.data_dir.iterdir())
    assert {"master.key", "vault.db", "audit.jsonl"} <= {file.name for file in files}
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert gateway.data_dir.stat().st_mode & 0o777 == 0o700
    assert not any(STEM.encode() in file.read_bytes() for file in files)
    assert STEM not in gateway.output + await gateway.metrics()


async def test_what_stops_start_up_is_one_plain_message(serve, tmp_path):
    gateway = await serve()
    (tmp_path / "file").touch()
    port = gateway.url.rpartition(":")[2]
    cases = {
        "does not match": ([], {"GATEWAY_KEY": new_key(), "GATEWAY_WORKERS": "2"}),
        "at least 32": ([], {"GATEWAY_KEY": "short"}),
        "it is empty": (["--key-file", tmp_path / "file"], {}),
        "already in use": (["--port", port], {}),
        "Cannot make the data folder": (["--data-dir", tmp_path / "file" / "data"], {}),
        "PEM certificate": (["--tls-cert", tmp_path / "file"], {}),
    }
    for says_, (flags, env) in cases.items():
        command = ("serve", "--port", 0, "--data-dir", gateway.data_dir, *flags)
        status, output = await run_gateway(*command, **env)
        assert (status, says_ in output, output.count("\n")) == (1, True, 1), output


async def test_a_lost_key_file_is_not_replaced_by_a_new_one(start):
    gateway = await start()
    await gateway.stop()
    (gateway.data_dir / "master.key").unlink()
    with pytest.raises(Exception, match="There is no key file"):
        await gateway.start()
    assert not (gateway.data_dir / "master.key").exists()


async def pause(gateway, worker):
    """Never while it holds the vault's write lock, which would stop the other worker too."""
    with closing(sqlite3.connect(gateway.data_dir / "vault.db", timeout=20)) as vault:
        vault.execute("BEGIN IMMEDIATE")
        worker.suspend()
        await eventually(lambda: worker.status() == psutil.STATUS_STOPPED)


async def test_workers_share_values_and_counts_and_a_dead_one_is_replaced(serve, provider):
    gateway = await serve(POLICY, "--workers", 2)
    one, other = gateway.workers()
    for number, resting in enumerate([one, other] * 2):
        await pause(gateway, resting)
        await gateway.post(says(f"It was {secret(number - 1)}." if number else "Hello."))
        assert await is_served(gateway, number)
        resting.resume()
    assert STEM not in provider.everything
    assert metric(await gateway.metrics(), "gateway_requests_total") == 8
    one.kill()
    await eventually(lambda: len(set(gateway.workers()) - {one}) == 2)
    await pause(gateway, other)
    assert await is_served(gateway)
    counted = await gateway.metrics()
    assert metric(counted, "gateway_requests_total") == 9
    assert metric(counted, "gateway_workers_replaced_total") == 1
    assert len(gateway.audit()) == 9


async def test_no_worker_outlives_a_killed_parent(serve):
    gateway = await serve("", "--workers", 2)
    workers = gateway.workers()
    gateway.process.kill()
    await eventually(lambda: not any(map(is_running, workers)))
    socket.create_server(("127.0.0.1", int(gateway.url.rpartition(":")[2]))).close()


async def test_a_new_worker_starts_with_the_last_good_policy(serve, provider):
    gateway = await serve("", "--workers", 2)
    gateway.policy_file.write_text(POLICY)
    gateway.process.send_signal(signal.SIGHUP)
    await eventually(lambda: "Reloaded." in gateway.output)
    gateway.policy_file.write_text("clases: {}")
    await eventually(lambda: "Not reloaded" in gateway.output)
    for worker in gateway.workers():
        worker.kill()
    assert await is_served(gateway)
    assert STEM not in provider.everything
    assert metric(await gateway.metrics(), "gateway_policy_current") == 0


async def test_the_key_is_rotated_under_running_workers(serve):
    gateway = await serve(POLICY, "--workers", 2)
    assert await is_served(gateway, 1)
    old = (gateway.data_dir / "master.key").read_text()
    status, output = await run_gateway("vault", "rotate-key", "--data-dir", gateway.data_dir)
    assert (status, (gateway.data_dir / "master.key").read_text() != old) == (0, True), output
    assert await is_served(gateway, 2)
    await gateway.restart()
    await assert_whole(gateway)


async def test_audit_lines_can_go_to_standard_output(serve):
    gateway = await serve(POLICY, GATEWAY_AUDIT="stdout")
    assert await is_served(gateway)
    assert json.loads(gateway.output.splitlines()[-1])["calls"][0]["decision"] == "restored"


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(certificate + key.private_bytes(*form, serialization.NoEncryption()))
    return ssl.create_default_context(cadata=certificate.decode())


async def test_tls_with_a_certificate_that_is_renewed(serve, tmp_path):
    async def status(trust):
        async with gateway.http.get(f"{gateway.url}/healthz", ssl=trust) as reply:
            return reply.status

    first = write_certificate(tmp_path / "tls.pem")
    gateway = await serve("", "--host", "localhost", "--tls-cert", tmp_path / "tls.pem")
    assert await status(first) == 200
    second = write_certificate(tmp_path / "tls.pem")
    await eventually(lambda: "Reloaded." in gateway.output)
    assert await status(second) == 200
