"""A running gateway takes up a changed policy, and only a good one."""

import asyncio

import pytest

from gateway.server import upkeep
from gateway.server.run import configure
from gateway.server.settings import Settings
from tests.production.errand import POLICY, STEM, errand, is_served, metric, model, says, secret
from tests.support.process import eventually
from tests.support.provider import sse


@pytest.fixture
def file(tmp_path):
    return tmp_path / "policy.yaml"


@pytest.fixture
def start_from_file(start, file, monkeypatch):
    monkeypatch.setattr(upkeep, "POLL_SECONDS", 0.02)

    async def start_from_file(text, **settings):
        file.write_text(text)
        gateway = await start(text)
        await gateway.stop()
        gateway.settings |= {"policy": str(file), **settings}
        return await gateway.start()

    return start_from_file


async def reloaded(gateway, result, times=1):
    async def is_counted():
        name = f'gateway_reloads_total{{result="{result}"}}'
        return metric(await gateway.metrics(), name) == times

    await eventually(is_counted)


async def test_a_change_applies_and_the_upstream_flag_still_wins(start_from_file, file, provider):
    gateway = await start_from_file("notice: true")
    file.write_text(POLICY + f"upstream: {provider.url}/elsewhere")
    await reloaded(gateway, "ok")
    assert await is_served(gateway)
    assert (provider.last.path, STEM in provider.everything) == ("/v1/chat/completions", False)


async def test_a_changed_values_file_is_read(start_from_file, file, provider):
    names = file.with_name("names.txt")
    names.write_text("Blue Falcon\n")
    gateway = await start_from_file("classes: {project: {values_file: names.txt}}")
    names.write_text("Blue Falcon\nRed Kestrel\n")
    await reloaded(gateway, "ok")
    await gateway.post(says("How is Red Kestrel?"))
    assert "Kestrel" not in provider.everything


@pytest.mark.parametrize("text", ["tools: {a: {bindngs: {}}}", "", None])
async def test_a_bad_policy_leaves_the_old_one_and_says_so(start_from_file, file, caplog, text):
    gateway = await start_from_file(POLICY)
    file.unlink() if text is None else file.write_text(text)
    await reloaded(gateway, "failed")
    assert "previous policy stays" in caplog.text
    assert str(file) in caplog.text
    assert await is_served(gateway)
    assert STEM not in gateway.provider.everything
    assert metric(await gateway.metrics(), "gateway_policy_current") == 0
    file.write_text(POLICY)
    await reloaded(gateway, "ok")
    assert metric(await gateway.metrics(), "gateway_policy_current") == 1


def test_a_reload_cannot_open_a_shared_gateway_to_anyone(file, tmp_path, caplog):

    file.write_text(POLICY)
    configuration = configure(Settings(data_dir=tmp_path, policy=str(file), host="0.0.0.0"))
    file.write_text("single_user: true")
    configuration.reload()
    assert not configuration.guard.policy.single_user
    assert "loopback only" in caplog.text


async def test_a_stream_keeps_the_policy_that_it_started_with(start_from_file, file, provider):
    gateway, go_on = await start_from_file(POLICY), asyncio.Event()

    async def answer(seen):
        await go_on.wait()
        return sse(model(seen).body)

    provider.answer = answer
    streaming = asyncio.create_task(gateway.post(errand(1, stream=True)))
    await eventually(lambda: provider.seen)
    file.write_text(POLICY.partition("tools:")[0])
    await reloaded(gateway, "ok")
    go_on.set()
    assert secret(1).encode() in (await streaming).body
    provider.answer = model
    assert (await gateway.post(errand(1))).status == 422


@pytest.mark.parametrize("text", ["\n", "\ufeff\r\n", "# Managed by a tool.\n---\n"])
def test_a_policy_that_has_become_blank_is_refused(file, tmp_path, text):
    file.write_text(POLICY)
    configuration = configure(Settings(data_dir=tmp_path, policy=str(file)))
    file.write_text(text)
    configuration.reload()
    assert "secret" in configuration.guard.policy.classes
    assert not configuration.is_current


@pytest.mark.parametrize("text", ["", "\r\n"])
def test_a_values_file_that_has_become_blank_is_refused(file, tmp_path, caplog, text):
    names = file.with_name("names.txt")
    names.write_text("Blue Falcon\n")
    file.write_text("classes: {project: {values_file: names.txt}}")
    configuration = configure(Settings(data_dir=tmp_path, policy=str(file)))
    before = configuration.guard
    names.write_text(text)
    configuration.reload()
    assert configuration.guard is before
    assert "names.txt" in caplog.text


async def test_a_values_file_that_arrives_after_its_policy_is_taken_up(
    start_from_file, file, provider, caplog, monkeypatch
):
    monkeypatch.setattr("gateway.server.reload._RETRY_SECONDS", 0.05)
    gateway = await start_from_file(POLICY)
    file.write_text("classes: {project: {values_file: names.txt}}")
    await eventually(lambda: "Not reloaded" in caplog.text)
    await asyncio.sleep(0.2)
    file.with_name("names.txt").write_text("Red Kestrel\n")
    await asyncio.wait_for(reloaded(gateway, "ok"), 3)
    await gateway.post(says("How is Red Kestrel?"))
    assert "Kestrel" not in provider.everything
    assert caplog.text.count("Not reloaded") == 1
