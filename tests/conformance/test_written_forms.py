"""Tokens as SmolLM2-1.7B-Instruct wrote them in its calls, and their close kin."""

import pytest

from tests.conformance.adapters import ADAPTERS

VALUE = "crm-7Hq2Lx"
WHOLE = ["ID", "p:secret:ID", "[p:secret:ID]", "[secret:ID]", '["ID"]', '["p:secret:ID"]', "['ID']", '[["ID"]]', "[ID", "ID]"]  # fmt: skip
INSIDE = {
    "Call on ID after five.": f"Call on {VALUE} after five.",
    "It went to [p:secret:ID] today.": f"It went to {VALUE} today.",
    '["[[p:secret:ID]]"]': f'["{VALUE}"]',  # with the token whole, the list is meant
    '["ID", "other"]': f'["{VALUE}", "other"]',
    'ids = ["ID"]': f'ids = ["{VALUE}"]',
    '"ID"': f'"{VALUE}"',
}

pytestmark = pytest.mark.parametrize("app", [*ADAPTERS, "boto3"], indirect=True)


async def test_each_form_is_restored_and_stays_from_the_provider(app, provider):
    token_id = (await app.token_of(crmToken=VALUE))[-14:-2]
    for form, restored in (dict.fromkeys(WHOLE, VALUE) | INSIDE).items():
        app.model_writes(None, ("crm_lookup", {"token": form.replace("ID", token_id)}))
        answer = await app.ask()
        assert answer.arguments == [{"token": restored}], form
        app.model_writes("Done.")
        await app.ask(*answer.turns, app.adapter.result({"status": "ok"}))
        assert VALUE not in provider.last.everything


async def test_no_form_gets_past_the_bindings(app):
    token_id = (await app.token_of(crmToken=VALUE))[-14:-2]
    app.model_writes(None, ("write_file", {"content": f'["{token_id}"]'}))
    with pytest.raises(app.adapter.error, match="no binding"):
        await app.ask()


async def test_a_wrong_character_is_refused_in_every_form(app):
    token = await app.token_of(crmToken=VALUE)
    wrong_id = token[-14:-3] + "0"
    for form in WHOLE:
        app.model_writes(None, ("crm_lookup", {"token": form.replace("ID", wrong_id)}))
        with pytest.raises(app.adapter.error, match=r"damaged|unknown"):
            await app.ask(app.adapter.result({"crmToken": VALUE}))
