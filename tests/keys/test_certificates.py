"""A private authority works on every Python, and a certificate that cannot is named as the cause."""

import shutil
import ssl
import subprocess

import pytest

from tests.support.harness import error_of
from tests.support.needs import require
from tests.support.redis import MASTER_KEY, RedisServer, free_port


@pytest.fixture(autouse=True)
def _as_on_python_3_13(monkeypatch):
    create = ssl.create_default_context

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


def issue(folder, name="IP:127.0.0.1", purpose="serverAuth"):
    require(shutil.which("openssl"), "needs openssl")
    (folder / "extensions").write_text(f"subjectAltName={name}\nextendedKeyUsage={purpose}")
    new = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {new} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"req {new} -subj /CN=server -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -extfile extensions -out server.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        ({}, None),
        ({"name": "DNS:other.example"}, "another host"),
        ({"purpose": "clientAuth"}, "purpose"),
    ],
)
async def test_an_upstream(start, provider, aiohttp_raw_server, tmp_path, certificate, cause):
    issue(tmp_path, **certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    port = (await aiohttp_raw_server(provider.handle, ssl=context)).port
    reply = await (await start("ca_file: ca.pem", upstream=f"https://127.0.0.1:{port}")).post({})
    assert reply.status == (502 if cause else 200)
    if cause:
        assert cause in error_of(reply)["message"] and b"ca_file" not in reply.body


async def test_redis(start, tmp_path):
    issue(tmp_path)
    port = free_port()
    options = f"--tls-port {port} --tls-auth-clients no --tls-cert-file server.pem --tls-key-file server.key"
    with RedisServer(tmp_path, *options.split()):
        url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem"
        assert (await (await start(vault=url, master_key=MASTER_KEY)).post({})).status == 200
