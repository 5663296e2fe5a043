"""A costly request is refused early or takes its turn, and nothing else waits for it."""

import asyncio
import gzip
import json

import pytest

from benchmarks import hostile
from gateway.finding.scanner import Scanner
from gateway.server import upkeep
from gateway.work.deadline import checkpoint
from tests.production.errand import metric, says
from tests.production.test_limits import connected, whole
from tests.production.test_reload import reloaded
from tests.support import chat
from tests.support.process import eventually

ADDRESSES = [f"user{number}@example.com" for number in range(30)]


def with_arguments(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"messages": [{"role": "assistant", "tool_calls": [call]}]}


def result(text):
    return {"model": "m", "messages": [{"role": "tool", "tool_call_id": "1", "content": text}]}


@pytest.fixture
def endless(monkeypatch):
    """Reading the word `endless` never ends. Gives the readings that are under way."""
    read, under_way = Scanner.read, []

    def slowly(self, text, *args, **kwargs):
        if text.startswith("endless"):
            under_way.append(text)
            try:
                while True:
                    checkpoint()
            finally:
                under_way.pop()
        return read(self, text, *args, **kwargs)

    monkeypatch.setattr(Scanner, "read", slowly)
    return under_way


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        ("messages", {"messages": [{}] * 21}),
        ("messages", {f"key{number}": 1 for number in range(21)}),
        ("json_values", says("hi") | {"metadata": {"list": [0] * 21}}),
        ("json_values", with_arguments(json.dumps([0] * 21))),
        ("found_values", result(" ".join(ADDRESSES))),
        ("found_values", result(json.dumps({"street": [f"{n} Elm Road" for n in range(30)]}))),
        ("found_values", {"messages": [{"role": "user", "content": one} for one in ADDRESSES]}),
    ],
)
async def test_too_many_is_refused_before_anything_is_learned(start, limit, body):
    gateway = await start(f"{hostile.POLICY}\nlimits: {{{limit}: 20}}")
    reply = await gateway.post(body)
    assert (reply.status, f"limits.{limit}".encode() in reply.body) == (413, True)
    assert b"example.com" not in reply.body and not gateway.provider.seen
    assert (await gateway.post(says("hi"))).status == 200


async def test_a_known_value_that_is_repeated_too_often_is_refused(start):
    gateway = await start(f"{hostile.POLICY}\nlimits: {{found_values: 20}}")
    gateway.provider.answer = chat.answering(chat.assistant("Noted."))
    assert (await gateway.post(result('{"street": "786 Larkspur"}'))).status == 200
    assert (await gateway.post(result("786 Larkspur, " * 20))).status == 200
    assert (await gateway.post(result("786 Larkspur, " * 21))).status == 413


async def test_commas_in_a_long_text_are_not_json_values(start):
    gateway = await start("limits: {json_values: 100}")
    assert (await gateway.post(says('a, "b", [\\ ' * 60_000))).status == 200


async def test_a_small_compressed_body_of_very_many_messages_is_refused(start):
    gateway = await start("")
    body = gzip.compress(hostile.body_of("empty_messages"))
    assert (await gateway.post(body, headers={"content-encoding": "gzip"})).status == 413


@pytest.mark.parametrize("padding", [0, 100_000])
async def test_work_has_a_deadline(start, endless, padding):
    gateway = await start("limits: {work_seconds: 0.1}")
    reply = await gateway.post(says("endless" + " " * padding))
    assert (reply.status, b"limits.work_seconds" in reply.body) == (413, True)
    assert not endless and not gateway.provider.seen


@pytest.mark.parametrize("padding", [0, 100_000])
async def test_all_goes_on_beside_heavy_work_which_stops_when_its_clients_leave(
    start, endless, padding, tmp_path, monkeypatch
):
    monkeypatch.setattr(upkeep, "POLL_SECONDS", 0.02)
    (file := tmp_path / "policy.yaml").write_text("notice: true")
    gateway = await start("")
    await gateway.stop()
    gateway.settings |= {"policy": str(file)}
    await gateway.start()
    async with connected(gateway, b"") as (_, first), asyncio.TaskGroup() as group:
        first.write(whole(says("endless" + " " * padding)))
        others = [group.create_task(gateway.post(says(f"endless {n}"))) for n in range(8)]
        await eventually(lambda: len(endless) == 9)
        assert (await gateway.post(says("hi " * 30_000))).status == 200
        assert (await gateway.request("GET", "/readyz")).status == 200
        file.write_text("notice: false")
        await reloaded(gateway, "ok")
        for task in others:
            task.cancel()
    await eventually(lambda: not endless and not len(gateway.gateway.load.scheduler))
    assert len(gateway.provider.seen) == 1


async def test_two_requests_cannot_build_more_than_the_worker_may_hold(start, endless):
    gateway = await start("limits: {buffered_bytes: 30000000}")
    numbers = {"list": [0] * 50_000}
    async with connected(gateway, whole(says("endless") | {"metadata": numbers})):
        await eventually(lambda: endless)
        assert (await gateway.post(says("hi") | {"metadata": numbers})).status == 503
        assert (await gateway.post(says("hi"))).status == 200
    await eventually(lambda: not gateway.gateway.load.builders)


async def test_heavy_work_does_not_keep_the_gateway_from_stopping(serve):
    gateway = await serve(f"{hostile.POLICY}\nlimits: {{drain_seconds: 0}}")
    bodies = [hostile.body_of(name) for name in ("endless_drawings", "binary_base64")] * 2
    posts = asyncio.gather(*map(gateway.post, bodies), return_exceptions=True)

    async def have_arrived():
        return metric(await gateway.metrics(), "gateway_requests_in_flight") >= 2

    await eventually(have_arrived)
    gateway.process.terminate()
    assert await asyncio.wait_for(gateway.process.wait(), 30) == 0
    await posts
    assert "Traceback" not in gateway.output


async def test_a_small_pdf_that_draws_without_end_is_refused(start):
    gateway = await start("")
    reply = await gateway.post(hostile.body_of("endless_drawings"))
    assert (reply.status, b"far more shapes" in reply.body) == (400, True)
