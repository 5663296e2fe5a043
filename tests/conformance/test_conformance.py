"""The same promises in every protocol, streamed and not, on one gateway and on two replicas.

A value is always learned in one request and used in the next, so with replicas it crosses over.
"""

import json
import re

import pytest

from tests.support.provider import DROP, Reply
from tests.support.values import KEY, SECRET

AWKWARD = 'say "Zq7"\\then\nKfLm-93é'


async def test_restore(app):
    token = await app.token_of(crmToken=AWKWARD)
    calls = [("crm_lookup", {"token": token, "page": 2}), ("crm_lookup", {"token": f"a {token}"})]
    app.model_writes("Looking.", *calls)
    answer = await app.ask()
    assert answer.text == "Looking."
    assert answer.arguments == [{"token": AWKWARD, "page": 2}, {"token": f"a {AWKWARD}"}]


async def test_a_number_regains_its_type_under_a_strict_schema(app, provider):
    token = await app.token_of(pin=48213377)
    schema = {
        "type": "object",
        "properties": {"token": {"type": "integer"}, "page": {"type": "integer"}},
        "required": ["token", "page"],
        "additionalProperties": False,
    }
    app.model_writes(None, ("crm_lookup", {"token": token, "page": 1}))
    answer = await app.ask(tools=[app.adapter.tool("crm_lookup", schema)])
    assert json.dumps(answer.arguments) == '[{"token": 48213377, "page": 1}]'
    assert app.adapter.schema_in(provider.last.json)["properties"] == {
        "token": {
            "anyOf": [
                {"type": "integer"},
                {"type": "string", "pattern": r"^\[\[p:[a-z0-9_:]+\]\]$"},
            ]
        },
        "page": {"type": "integer"},
    }


async def test_refuse(app, provider):
    token = await app.token_of(crmToken=SECRET)
    app.model_writes("On it.", ("crm_lookup", {"token": token}), ("write_file", {"content": token}))
    with pytest.raises(app.adapter.error, match=r"write_file.*content.*secret") as raised:
        await app.ask()
    assert len(provider.seen) == 1
    assert SECRET not in str(raised.value)
    assert not any(text in app.answer.received for text in (SECRET, "crm_lookup", "write_file"))


async def test_refuse_a_credential_in_the_prompt(app, provider):
    with pytest.raises(app.adapter.error, match="class credential") as raised:
        await app.ask(app.adapter.user(f"Use {KEY} for it."))
    assert KEY not in str(raised.value)
    assert not provider.seen


async def test_split_secret(app):
    token = await app.token_of(crmToken=SECRET)
    for size in (1, 11) if app.stream else (1,):
        app.model_writes(f"It is {SECRET}, not {KEY} or Zq7-", size=size)
        answer = await app.ask()
        assert answer.text == f"It is {token}, not [credential] or Zq7-"
        assert SECRET not in answer.received


async def test_round_trip(app, provider):
    """The value is too short to be looked for, so only the memory of the call protects it."""
    token = await app.token_of(pin="7a")
    app.model_writes(None, ("crm_lookup", {"token": token}))
    answer = await app.ask()
    assert answer.arguments == [{"token": "7a"}]
    app.model_writes("Done.")
    for _ in range(2):
        await app.ask(*answer.turns, app.adapter.result({"status": "ok"}))
    assert app.adapter.arguments_in(provider.last.json) == [{"token": token}]
    assert provider.last.raw == provider.seen[-2].raw


async def test_reveal(app, provider):
    name, secret = await app.token_of(firstName="Lí"), await app.token_of(crmToken=SECRET)
    app.model_writes(f"Hello {name}, your key is {secret}. See https://example.test/{name}")
    answer = await app.ask()
    assert answer.text == f"Hello Lí, your key is {secret}. See https://example.test/{name}"
    await app.ask(*answer.turns, app.adapter.user("Thanks."))
    assert "Lí" not in provider.everything
    assert provider.last.raw.decode().count(name) == 2


@pytest.mark.parametrize("stream", [True], ids=["streamed"])
@pytest.mark.parametrize("ending", [[], [DROP]], ids=["closed", "dropped"])
async def test_cut_stream(app, provider, ending):
    token = await app.token_of(crmToken=SECRET)
    with_call = app.adapter.events("On it.", [("crm_lookup", {"token": token})], 3)
    with_text = app.adapter.events(f"It is {SECRET}", [], 15)
    starts_value = re.compile(b"Zq7|WnE3|pxN|acT").search  # also in base64
    within_value = next(n for n, event in enumerate(with_text) if starts_value(event)) + 1
    for events in (with_call[: -app.adapter.closing], with_text[:within_value]):
        provider.answer = app.streamed(events + ending)
        with pytest.raises(app.adapter.error, match="upstream"):
            await app.ask()
        assert not any(text in app.answer.received for text in ("Zq7", "crm_lookup"))
    assert len(provider.seen) == 2


@pytest.mark.parametrize("stream", [False], ids=["whole"])
async def test_the_providers_error_is_scanned(app, provider):
    token = await app.token_of(crmToken=SECRET)
    error = {"message": f"Bad value {SECRET}."}
    provider.answer = Reply(error | {"error": error}, status=400)
    with pytest.raises(app.adapter.error) as raised:
        await app.ask()
    assert f"Bad value {token}." in str(raised.value)
