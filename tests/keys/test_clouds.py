"""`auth:` with each cloud's real library, against token endpoints on loopback."""

import asyncio
import json
import os
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from gateway.errors import SetupError
from gateway.server import clouds, renewed
from tests.support import chat
from tests.support.bedrock import AWS_SECRET, is_signed
from tests.support.harness import API_KEY, error_of
from tests.support.process import eventually
from tests.support.provider import Reply
from tests.support.values import EMAIL


@pytest.fixture(autouse=True)
def _mock_clouds(service, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "MSI_", "IDENTITY_")):
            monkeypatch.delenv(name)
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "gateway@example.com", "project_id": "p"}
    account |= {"private_key": pem.decode(), "token_uri": service.url}
    (tmp_path / "google.json").write_text(json.dumps(account))
    for name, value in {
        "HOME": tmp_path,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "eu-west-1",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": service.url,
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "IDENTITY_ENDPOINT": service.url,
        "IDENTITY_HEADER": "of-the-tests",
        "GOOGLE_CLOUD_QUOTA_PROJECT": "ours",
        "NO_GCE_CHECK": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
    }.items():
        monkeypatch.setenv(name, str(value))
    service.answer = issuing("first-credential")


def issuing(token, seconds=3600):
    """One answer that each of the three libraries understands."""
    ends = time.time() + seconds
    aws = {"AccessKeyId": "KEYID", "SecretAccessKey": AWS_SECRET, "Token": token}
    aws["Expiration"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ends))
    return aws | {"access_token": token, "expires_in": seconds, "expires_on": str(int(ends))}


@pytest.fixture(params=["aws", "azure", "google"])
def auth(request):
    return request.param


@pytest.fixture
async def gateway(start, provider, auth):
    return await start(f"upstreams: [{{url: '{provider.url}', auth: {auth}}}]")


async def says(gateway, **options):
    return await gateway.post({"messages": [chat.user(EMAIL)]}, **options)


def credential_in(seen):
    return seen.headers.get("x-amz-security-token") or seen.headers["authorization"].split()[1]


async def test_the_credential_replaces_the_callers(gateway, provider, service, auth):
    theirs = {"x-goog-user-project": "theirs", "x-amz-security-token": "theirs", "x-amz-date": "1"}
    replies = await asyncio.gather(*(says(gateway, headers=theirs) for _ in range(5)))
    assert [reply.status for reply in replies] == [200] * 5
    assert (credential_in(provider.last), len(service.seen)) == ("first-credential", 1)
    assert not [text for text in (EMAIL, API_KEY, "theirs") if text in provider.everything]
    assert provider.last.headers.get("x-goog-user-project") == {"google": "ours"}.get(auth)


@pytest.mark.parametrize("auth", ["aws"])
@pytest.mark.parametrize("padding", [0, 2 << 20])
async def test_aws_signs_the_protected_request(gateway, provider, padding):
    body = {"messages": [chat.user(EMAIL + " " * padding)]}
    headers = {"x-amzn-bedrock-trace": "ENABLED"}
    await gateway.post(body, "/openai/deployments/a%3A0/chat/completions?a=b", headers=headers)
    assert provider.last.tokens and is_signed(provider.last)


@pytest.mark.parametrize("auth", ["aws"])
async def test_aws_signs_a_batch_that_waited_on_disk(gateway, provider):
    batch = {"requests": [{"custom_id": "a", "params": {"messages": [chat.user(EMAIL)]}}]}
    await gateway.post(batch, "/v1/messages/batches")
    assert provider.last.tokens and is_signed(provider.last)


@pytest.mark.parametrize(
    ("host", "scope"),
    [
        ("bedrock-runtime.us-east-1.amazonaws.com", "us-east-1/bedrock"),
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1/bedrock"),
        ("vpce-1a-2b.bedrock-runtime.ap-south-2.vpce.amazonaws.com", "ap-south-2/bedrock"),
        ("bedrock-mantle.us-west-2.api.aws", "us-west-2/bedrock-mantle"),
    ],
)
async def test_the_host_gives_region_and_service(host, scope):
    added = await clouds.CloudCredentials().headers_for(
        "aws", "GET", URL(f"https://{host}/"), [], b""
    )
    assert f"/{scope}/aws4_request" in dict(added)["Authorization"]


async def test_one_that_is_about_to_end_is_renewed(gateway, provider, service, monkeypatch):
    monkeypatch.setattr(renewed, "RENEW_SECONDS", 0)
    service.answer = issuing("first-credential", seconds=100)
    await says(gateway)
    service.answer = issuing("second-credential")

    async def is_renewed():
        assert (await says(gateway)).status == 200
        return credential_in(provider.last) == "second-credential"

    await eventually(is_renewed)


async def test_a_service_that_refuses_is_an_error_until_it_works(gateway, provider, service):
    service.answer = Reply({"error": "invalid_grant"}, 400)
    reply = await says(gateway)
    assert (reply.status, error_of(reply)["code"]) == (503, "credential_unavailable")
    assert provider.seen == []
    service.answer = issuing("second-credential")
    assert (await says(gateway)).status == 200


async def test_a_service_that_hangs_holds_up_nothing_else(gateway, service):
    released = asyncio.Event()

    async def hanging(_):
        await released.wait()
        return issuing("late-credential")

    service.answer = hanging
    waiting = asyncio.create_task(says(gateway))
    await eventually(lambda: service.seen)
    assert (await gateway.request("GET", "/readyz")).status == 200
    assert not waiting.done()
    released.set()
    assert (await waiting).status == 200


async def test_an_outage_is_ridden_out(gateway, service, monkeypatch):
    service.answer = issuing("first-credential", seconds=100)
    await says(gateway)
    monkeypatch.setattr(renewed, "RENEW_SECONDS", 0)
    service.answer = Reply({}, 400)
    await says(gateway)
    await eventually(lambda: len(service.seen) > 1)
    assert [(await says(gateway)).status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("status", [400, 403])
async def test_an_error_that_quotes_the_credential_does_not_show_it(gateway, provider, status):
    provider.answer = lambda seen: Reply({"message": f"Not so: {credential_in(seen)}"}, status)
    reply = await says(gateway)
    assert (reply.status, json.loads(reply.body)) == (status, {"message": "Not so: [hidden]"})


async def test_a_missing_library_stops_start_up(start, provider, monkeypatch, auth):
    monkeypatch.setattr(clouds, "find_spec", lambda _: None)
    with pytest.raises(SetupError, match=rf"gateway\[{auth}\]"):
        await start(f"upstreams: [{{url: '{provider.url}', auth: {auth}}}]")
