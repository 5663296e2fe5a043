"""The real exporter, against a collector on loopback."""

import asyncio
import json
import socket
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from gateway.observe.record import REQUEST_ID_HEADER
from gateway.observe.telemetry import spans_if_asked
from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.process import eventually, serve  # noqa: F401
from tests.support.provider import Provider, Reply

POLICY = "classes: {crm_token: {fields: [crmToken], mode: token}}"
SECRET, EMAIL = "Zq7-vault-93KfLm", "alice@example.com"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
BODY = {"model": "gpt-4o", "messages": [chat.user(json.dumps({"crmToken": SECRET, "to": EMAIL}))]}


@pytest.fixture
async def collector(aiohttp_raw_server, monkeypatch):
    mock = Provider()
    mock.answer = Reply(b"", content_type="application/x-protobuf")
    server = await aiohttp_raw_server(mock.handle)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
    return mock


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


def spans_in(collector):
    """Each with all that is said of it and of its process."""
    return [
        (span, attributes(process.resource) | attributes(span))
        for seen in collector.seen
        for process in ExportTraceServiceRequest.FromString(seen.raw).resource_spans
        for scope in process.scope_spans
        for span in scope.spans
    ]


@pytest.mark.parametrize("enforce", [True, False])
async def test_a_span_joins_the_callers_trace_and_holds_no_value(
    collector, start, provider, stream, enforce
):
    gateway = await start(f"{POLICY}\nenforce: {enforce}")
    provider.answer = chat.answering(
        chat.assistant(SECRET, ("search", {"q": SECRET}), (SECRET, {EMAIL: SECRET}))
    )
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01", "user-agent": EMAIL}
    headers |= {"tracestate": f"a={SECRET}", "baggage": f"who={EMAIL}"}
    path = f"/s/{EMAIL}/v1/chat/completions"
    reply = await gateway.post(BODY | {"stream": stream}, f"{path}?q={SECRET}", headers=headers)
    await gateway.post(BODY | {"model": SECRET}, path)
    await gateway.post(BODY, f"/{SECRET}")
    await eventually(lambda: len(spans_in(collector)) == 3)

    span, about = spans_in(collector)[0]
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert about["gateway.request_id"] == reply.headers[REQUEST_ID_HEADER]
    assert (about["service.name"], about["gen_ai.request.model"]) == (
        "llm-egress-gateway",
        "gpt-4o",
    )
    assert about["gateway.blocked.email" if enforce else "gateway.observed.email"] >= 1
    assert about.get("error.type") == ("tool_call_refused" if enforce else None)
    assert attributes(span.events[0])["gen_ai.tool.name"] == "search"
    sent = b"".join(seen.raw for seen in collector.seen)
    assert [each for each in (SECRET, EMAIL, API_KEY, "[[p:") if each.encode() in sent] == []


async def test_every_worker_sends_spans_and_the_last_go_at_shutdown(collector, serve):  # noqa: F811
    environment = {"OTEL_BSP_SCHEDULE_DELAY": "60000", "OTEL_SERVICE_NAME": "egress"}
    gateway = await serve(POLICY, "--workers", "2", "--inspect", **environment)
    key = await eventually(lambda: gateway.output.partition("inspector#")[2].strip())
    for _ in range(150):
        await gateway.post(BODY)
        listed = await gateway.request("GET", "/gateway/inspector/requests", key=key)
        if len({each["worker"] for each in json.loads(listed.body)["requests"]}) == 2:
            break
    gateway.process.terminate()
    assert await gateway.process.wait() == 0
    spans = [about for _, about in spans_in(collector)]
    assert {a["gateway.request_id"] for a in spans} == {a["request_id"] for a in gateway.audit()}
    assert len({(about["process.pid"], about["service.name"] == "egress") for about in spans}) == 2


@pytest.mark.parametrize("fault", ["silent", "closed"])
async def test_a_collector_that_fails_holds_nothing_up(collector, serve, fault):  # noqa: F811
    collector.answer = lambda seen: asyncio.Event().wait()
    environment = {"OTEL_EXPORTER_OTLP_TIMEOUT": "600", "OTEL_BSP_MAX_QUEUE_SIZE": "4"}
    environment["OTEL_BSP_MAX_EXPORT_BATCH_SIZE"] = "2"
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        if fault == "closed":
            url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        gateway = await serve(POLICY, **environment)
        async with asyncio.timeout(25):  # the SDK by itself would wait for longer
            assert [(await gateway.post(BODY)).status for _ in range(12)] == [200] * 12
            await eventually(lambda: collector.seen or fault == "closed")
            gateway.process.terminate()
            assert await gateway.process.wait() == 0
    assert SECRET not in gateway.output


@pytest.mark.parametrize(
    ("name", "setting", "warning"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", ""),
        ("OTEL_TRACES_EXPORTER", "pigeon", "the exporter pigeon is missing"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "variable is wrong"),
    ],
)
async def test_other_settings_give_no_spans(collector, monkeypatch, caplog, name, setting, warning):
    monkeypatch.setenv(name, setting)
    assert spans_if_asked() is None
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


async def test_without_the_extra_it_says_so_and_serves(collector, start, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "gateway.observe.spans", None)
    assert (await (await start()).post(BODY)).status == 200
    assert "Install the `otel` extra" in caplog.text
