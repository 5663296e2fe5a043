"""With `enforce: false`, traffic passes as it is, and what enforcing would do is counted."""

import gzip
import json
import logging

import aiohttp
import pytest
from click.testing import CliRunner

from gateway.cli import gateway as command
from tests.support import chat
from tests.support.dialects import DIALECTS
from tests.support.harness import arguments_of
from tests.support.provider import DROP, Reply, sse
from tests.support.values import EMAIL, KEY, SECRET

CLASSES = f"""
classes:
  secret: {{values: [{SECRET}], fields: [crmToken], mode: token}}
  rating: {{fields: [rating]}}
tools:
  crm_lookup: {{bindings: {{token: secret}}}}
"""
POLICY = CLASSES + "enforce: false\n"


def flows(line):
    calls = line["observed"]["calls"]
    return [(call["tool"], *argument.values()) for call in calls for argument in call["arguments"]]


def on_disk(gateway):
    return b"".join(path.read_bytes() for path in gateway.data_dir.iterdir())


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_each_protocol_passes_and_its_calls_are_seen(start, provider, dialect, stream):
    gateway, protocol = await start(POLICY), dialect()
    calls = [
        ("crm_lookup", {"token": SECRET}),
        ("run", {"sql": f"SELECT * FROM t WHERE a = '{SECRET}'"}),
    ]
    provider.answer = protocol.answering(f"It is {SECRET}.", calls)
    got = await protocol.ask(gateway, stream)
    assert (got.text, got.calls) == (f"It is {SECRET}.", [arguments for _, arguments in calls])
    assert SECRET in provider.everything and not provider.last.tokens
    (line,) = gateway.audit()
    assert (line["enforced"], line["stopped"], line["calls"]) == (False, [], [])
    assert flows(line) == [
        ("crm_lookup", "token", "secret", "restored"),
        ("run", "sql", "secret", "refused", "sql"),
    ]
    assert {(found["direction"], found["class"]) for found in line["observed"]["found"]} == {
        ("request", "secret"),
        ("reply", "secret"),
    }


@pytest.mark.parametrize(
    ("body", "would_meet"),
    [
        (
            json.dumps({"messages": [chat.user(f"Use {KEY} for {EMAIL}")]}, indent=3),
            ["credential_in_prompt"],
        ),
        (
            '{"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}]}',
            ["unscannable_content"],
        ),
        ('{"a": 1, "a": 2}', ["unscannable_content"]),
    ],
)
async def test_bytes_are_identical_both_ways_and_nothing_is_refused(
    start, provider, body, would_meet
):
    gateway, answer = (
        await start(POLICY),
        f'{{ "choices": [ {{"message": {{"content": "{SECRET}"}}}} ] }}'.encode(),
    )
    provider.answer = Reply(answer)
    reply = await gateway.post(
        body.encode(), f"/v1/chat/completions?q={SECRET}", headers={"x-note": EMAIL}
    )
    assert (provider.last.raw, reply.status, reply.body) == (body.encode(), 200, answer)
    assert provider.last.path.endswith(SECRET) and provider.last.headers["x-note"] == EMAIL
    assert gateway.audit()[0]["observed"]["refusals"] == would_meet


async def test_a_compressed_body_and_a_stream_stay_as_they_are(start, provider):
    gateway, pieces = (
        await start(POLICY),
        [b": hello\r\n\r\n", *chat.chunks(chat.assistant(SECRET)), b"odd"],
    )
    provider.answer = sse(pieces)
    body = gzip.compress(json.dumps({"stream": True, "messages": [chat.user(EMAIL)]}).encode())
    reply = await gateway.post(body, headers={"content-encoding": "gzip"})
    assert reply.body == b"".join(pieces)
    assert (provider.last.headers["content-encoding"], provider.last.headers["content-length"]) == (
        "gzip",
        str(len(body)),
    )


@pytest.mark.parametrize("ending", [DROP, 1.0], ids=["dropped", "stalled"])
async def test_a_stream_that_breaks_off_breaks_off_for_the_client(start, provider, ending):
    gateway = await start(POLICY + "limits: {upstream_seconds: 0.3}")
    provider.answer = sse([chat.chunk({"content": "Hi"}), 0.05, ending])
    with pytest.raises(aiohttp.ClientPayloadError):
        await gateway.post({"stream": True, "messages": []})


async def test_counts_are_never_called_blocked_and_no_value_is_kept(start, provider, caplog):
    caplog.set_level(logging.DEBUG, "gateway")
    gateway = await start(POLICY)
    provider.answer = chat.answering(
        chat.assistant(None, ("mail", {"to": EMAIL, "score": 87, "code": "Qz"}))
    )
    await gateway.chat(chat.user(EMAIL), chat.tool_result({"rating": 87, "crmToken": "Qz"}))
    assert flows(gateway.audit()[0]) == [
        ("mail", "to", "email", "refused"),
        ("mail", "score", "rating", "refused"),
        ("mail", "code", "secret", "refused"),
    ]
    metrics = await gateway.metrics()
    assert (
        'gateway_leaks_observed_total{action="token",class="email",direction="request"} 1'
        in metrics
    )
    assert 'gateway_tool_calls_observed_total{decision="refused",tool="unlisted"} 1' in metrics
    assert (
        "gateway_leaks_blocked_total{" not in metrics and "gateway_tool_calls_total{" not in metrics
    )
    assert "only observes" in caplog.text
    assert await gateway.gateway.vault.store.session_ids() == []
    assert EMAIL not in metrics + caplog.text and EMAIL.encode() not in on_disk(gateway)


async def test_a_route_that_is_not_inspected_stays_closed(start, provider):
    assert (await (await start(POLICY)).post({}, "/v1/unheard_of")).status == 404
    assert not provider.seen


@pytest.mark.parametrize(
    "policy",
    [
        CLASSES.replace("classes:", "classes:\n  email: {enforce: false}"),
        POLICY.replace("mode: token", "mode: token, enforce: true"),
    ],
)
async def test_one_class_is_observed_while_another_is_enforced(start, provider, stream, policy):
    gateway = await start(policy)
    provider.answer = chat.answering(
        lambda seen: chat.assistant(
            None, ("crm_lookup", {"token": seen.token("secret"), "to": EMAIL})
        )
    )
    reply = await gateway.chat(chat.user(f"{SECRET} {EMAIL}"), stream=stream)
    assert arguments_of(reply) == {"token": SECRET, "to": EMAIL}
    assert EMAIL in provider.everything and SECRET not in provider.everything
    (line,) = gateway.audit()
    assert flows(line) == [("crm_lookup", "to", "email", "refused")]
    assert [
        {count["class"] for count in counts}
        for counts in (line["stopped"], line["observed"]["found"])
    ] == [{"secret"}, {"email"}]


async def test_a_listed_value_of_an_observed_class_does_not_trip_the_last_check(start, provider):
    await (await start(CLASSES.replace("mode: token", "mode: token, enforce: false"))).chat(
        chat.user(SECRET)
    )
    assert SECRET in provider.everything


async def test_an_observed_value_that_names_an_argument_is_not_recorded(start, provider):
    gateway = await start("classes: {person: {enforce: false}}")
    provider.answer = chat.answering(
        lambda seen: chat.assistant(None, ("mail", {"Maria Gonzalez": seen.tokens[0]}))
    )
    reply = await gateway.post({"messages": [chat.user(f"I am Maria Gonzalez, {EMAIL}")]})
    assert reply.status == 422 and "Maria" not in f"{reply.body}{gateway.audit()}"


def test_check_says_so(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    result = CliRunner().invoke(command, ["check", "--strict", str(tmp_path / "policy.yaml")])
    assert result.exit_code == 1 and "only observes" in result.output


async def test_an_observed_value_that_names_an_argument_on_mcp_is_not_recorded(start, provider):
    gateway = await start(
        "classes: {case: {fields: [caseRef], enforce: false}}\n"
        f"mcp_servers: {{crm: {{url: '{provider.url}/mcp'}}}}"
    )
    found = {"content": [], "structuredContent": {"caseRef": "KQ-4471-ZT", "email": EMAIL}}
    provider.answer = lambda _: {"jsonrpc": "2.0", "id": 1, "result": found}

    async def call(arguments):
        params = {"name": "find", "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return json.loads((await gateway.post(message, "/mcp/crm")).body)["result"]

    await call({"KQ-4471-ZT": (await call({}))["structuredContent"]["email"]})
    assert gateway.audit()[-1]["calls"][0]["arguments"][0]["path"] == "*"
    assert "KQ-4471" not in json.dumps(gateway.audit())
