"""The real SDKs of LangSmith and Langfuse, each against a mock on loopback."""

import asyncio
import base64
import importlib.util
import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass

import pytest

from gateway import Gateway
from gateway.client import AsyncSession, Session
from gateway.tracing import langfuse_client, langsmith_client
from gateway.tracing.mask import WITHHELD, Mask
from tests.support import chat
from tests.support.harness import API_KEY
from tests.support.needs import require
from tests.support.provider import TOKEN, Provider, Reply

NEEDED = ("langsmith", "langfuse", "langchain_openai")
require(all(map(importlib.util.find_spec, NEEDED)), "needs the frameworks extra")

POLICY = "classes: {ticket: {fields: [ticketRef], mode: token}}"
TICKET, OTHER, EMAIL = "Zq7-blue-93KfLm", "Wm4-green-71PqRs", "alice@example.com"
FILE = base64.b64encode(b"\x89PNG" + bytes(range(256))).decode()
PLANTED = [TICKET, OTHER, EMAIL, FILE[:40], "attached bytes"]


@dataclass
class Case:
    ticketRef: str
    remark: str = "the kettle is broken"


@pytest.fixture
async def service(aiohttp_raw_server, monkeypatch):
    mock = Provider()
    mock.answer = lambda seen: Reply(b"" if "otel" in seen.path else {})
    mock.url = f"http://127.0.0.1:{(await aiohttp_raw_server(mock.handle)).port}"
    mock.received = lambda: b"".join(seen.raw for seen in mock.seen).decode(errors="replace")
    settings = {
        "LANGSMITH_ENDPOINT": mock.url,
        "LANGSMITH_API_KEY": "test",
        "LANGFUSE_BASE_URL": mock.url,
        "LANGFUSE_PUBLIC_KEY": f"pk-{secrets.token_hex(4)}",  # the SDK keeps a client for each
        "LANGFUSE_SECRET_KEY": "test",
        "LANGFUSE_MEDIA_UPLOAD_ENABLED": "true",
    }
    for name, setting in settings.items():
        monkeypatch.setenv(name, setting)
    return mock


@pytest.fixture(params=["library", "server", "stopped"])
async def session(request, start, tmp_path):
    if request.param == "library":
        (tmp_path / "policy.yaml").write_text(POLICY)
        with Gateway(tmp_path / "policy.yaml", data_dir=tmp_path / "library") as library:
            yield library.session("run")
        return
    gateway = await start(POLICY)
    if request.param == "stopped":
        await gateway.stop()
    yield Session(api_key=API_KEY, url=gateway.url)


def assert_masked(service, request):
    received = service.received()
    assert [value for value in PLANTED if value in received] == []
    if request.node.callspec.params["session"] == "stopped":
        assert WITHHELD in received and "kettle" not in received
    else:
        assert "kettle" in received and "[[p:ticket:" in received and WITHHELD not in received


def with_langsmith(session):
    from langsmith import get_current_run_tree, traceable, tracing_context

    client = langsmith_client(session)

    @traceable(name=f"look up {EMAIL}", tags=[EMAIL], metadata={"who": EMAIL})
    def look_up(remark, picture):
        run = get_current_run_tree()
        run.add_event({"name": "note", "message": remark})
        run.extra["invocation_params"] = {"user": EMAIL, "ticketRef": OTHER}
        run.attachments = {"scan": ("text/plain", b"attached bytes")}
        raise LookupError(f"no {TICKET} for {EMAIL}")

    @traceable
    def handle(case):
        with suppress(LookupError):
            look_up(f"about {case.ticketRef}", f"data:image/png;base64,{FILE}")
        return f"Closed {case.ticketRef}"

    with tracing_context(enabled=True, client=client):
        assert handle(Case(TICKET)) == f"Closed {TICKET}"
    client.flush()


def with_langfuse(session):
    from langfuse import propagate_attributes

    client = langfuse_client(session)
    with (
        client.start_as_current_observation(name="handle", input=Case(TICKET)) as root,
        propagate_attributes(user_id=EMAIL, tags=[EMAIL], metadata={"ticketRef": OTHER}),
    ):
        given = [f"about {TICKET}", f"data:image/png;base64,{FILE}", {"data": FILE}]
        with suppress(LookupError), client.start_as_current_observation(name=EMAIL, input=given):
            raise LookupError(f"no {TICKET} for {EMAIL}")
        root.update(output=f"Closed {TICKET}", level="ERROR", status_message=EMAIL)
    client.shutdown()


@pytest.mark.parametrize("trace", [with_langsmith, with_langfuse])
async def test_no_part_of_a_trace_holds_a_value(service, session, trace, request):
    await asyncio.to_thread(trace, session)
    assert_masked(service, request)


@pytest.mark.parametrize("sdk", ["langsmith", "langfuse"])
async def test_a_chains_trace_has_the_tokens_that_the_model_got(service, start, provider, sdk):
    gateway = await start(POLICY)
    provider.answer = chat.answering(chat.assistant("Noted"))

    def run():
        from langchain_openai import ChatOpenAI
        from langfuse.langchain import CallbackHandler
        from langsmith import tracing_context

        session = Session(api_key=API_KEY, url=gateway.url)
        client = langsmith_client(session) if sdk == "langsmith" else langfuse_client(session)
        key = None if sdk == "langsmith" else os.environ["LANGFUSE_PUBLIC_KEY"]
        callbacks = [CallbackHandler(public_key=key)] if key else []
        model = ChatOpenAI(model="gpt-4o", base_url=f"{gateway.url}/v1", api_key=API_KEY)
        with tracing_context(enabled=not key, client=None if key else client):
            prompt = f"{json.dumps({'ticketRef': TICKET})} is from {EMAIL}"
            model.invoke(prompt, {"callbacks": callbacks}, user=EMAIL)
        client.flush()

    await asyncio.to_thread(run)
    received = service.received()
    assert [value for value in PLANTED if value in received] == []
    assert set(TOKEN.findall(received)) == set(provider.last.tokens) and "Noted" in received


async def test_a_first_name_from_one_step_is_found_in_the_next(start):
    mask = Mask(Session(api_key=API_KEY, url=(await start()).url))
    await asyncio.to_thread(mask, {"first_name": "Maria", "full_name": "Sean Ek", "email": EMAIL})
    await asyncio.to_thread(mask, "a step between")
    shown = await asyncio.to_thread(mask, {"note": "Call Maria, then Sean"})
    assert TOKEN.sub("_", shown["note"]) == "Call _, then _"


async def test_a_langfuse_client_that_came_first_is_an_error(service):
    from langfuse import Langfuse

    first = Langfuse()
    with pytest.raises(RuntimeError, match="unmasked"):
        langfuse_client(Session(api_key=API_KEY))
    await asyncio.to_thread(first.shutdown)
    langfuse_client(Session(api_key=API_KEY), public_key="pk-off", tracing_enabled=False)


def test_an_async_session_is_refused():
    with pytest.raises(TypeError, match="AsyncSession"):
        langsmith_client(AsyncSession(api_key=API_KEY))
