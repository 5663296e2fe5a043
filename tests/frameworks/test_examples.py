"""The files in examples/, run through a real gateway against a scripted provider."""

import json
from dataclasses import asdict
from datetime import date

import pytest
import yaml
from jsonschema import Draft202012Validator
from pydantic import BaseModel, ValidationError

from tests.support import chat
from tests.support.harness import arguments_of

EMAIL = "alice@example.com"
CUSTOMER_ID = 48151623
KEPT_FROM_THE_MODEL = [EMAIL, "crm-demo-only-1234", "KX4471902Z", "13812345678", "82.5"]
SENTENCE = f"Order 20260903001 was placed twice by {EMAIL}."
DECISION = {
    "order_id": "20260903001",
    "customer_id": CUSTOMER_ID,
    "customer_email": EMAIL,
    "approved": True,
    "reason": SENTENCE,
}

FRAMEWORKS = {
    "with_agents_sdk.py": ["transfer_to_crm_agent", "crm_lookup", "transfer_to_reviewer", "answer"],
    "with_langgraph.py": ["text", "crm_lookup", "transfer_to_reviewer", "answer"],
    "with_pydantic_ai.py": ["text", "crm_lookup", "transfer_to_reviewer", "final_result"],
}
WORKFLOWS = FRAMEWORKS | {f"{name} --chat": steps for name, steps in FRAMEWORKS.items()}
STEPS = WORKFLOWS | {
    "with_openai.py": ["crm_lookup", "answer"],
    "with_openai.mjs": ["crm_lookup", "answer"],
    "with_anthropic.py": ["crm_lookup", "answer"],
    "with_gemini.py": ["crm_lookup", "text", "answer"],
    "with_ollama.py": ["crm_lookup", "text"],
}


def assert_refund_decided(example, lines, provider):
    # The CRM prints this only when it was given the real token.
    assert lines.count(f"The CRM looked up customer {CUSTOMER_ID}, {EMAIL}.") == 1
    assert list(dict.fromkeys(provider.answer.steps)) == STEPS[example]
    if STEPS[example][-1] == "text":
        assert lines[-1] == SENTENCE
    else:
        assert json.loads(lines[-1]) == DECISION
    assert [value for value in KEPT_FROM_THE_MODEL if value in provider.everything] == []
    assert "[mobile number]" in provider.everything


@pytest.mark.parametrize("example", STEPS)
async def test_the_tool_gets_the_values_and_the_provider_does_not(run, example, provider, stream):
    lines = await run(example)

    assert_refund_decided(example, lines, provider)
    assert len(provider.seen) == len(STEPS[example])
    for seen in provider.seen:
        assert bool(seen.json.get("stream") or ":stream" in seen.path) == stream
    if example in WORKFLOWS:
        assert {seen.path for seen in provider.seen} == {
            "/v1/chat/completions" if "--chat" in example else "/v1/responses"
        }
        token = provider.last.token("customer_email")
        assert f"Handed over: {SENTENCE.replace(EMAIL, token)}" in lines


@pytest.mark.parametrize("example", STEPS)
async def test_an_integer_is_a_token_to_the_model_and_an_integer_again(
    run, example, provider, policy
):
    policy["classes"]["customer_id"] = {"fields": ["customerId"], "mode": "token", "reveal": True}
    policy["tools"]["crm_lookup"]["bindings"]["customer_id"] = "customer_id"

    lines = await run(example)

    assert_refund_decided(example, lines, provider)
    assert str(CUSTOMER_ID) not in provider.everything


class Customer(BaseModel):
    id_card: str
    mobile: str


class Account(BaseModel):
    customer: Customer
    customer_email: str
    internal_score: float
    refund_eligible: bool


RESULT_FORMS = {
    "dict": asdict,
    "dict with a date": lambda account: {"since": date(2024, 5, 1)} | asdict(account),
    "model": lambda account: Account(**asdict(account)),
    "list of models": lambda account: [Account(**asdict(account))],
}


@pytest.mark.parametrize("stream", [False], ids=["whole"])
@pytest.mark.parametrize("form", RESULT_FORMS)
@pytest.mark.parametrize("example", FRAMEWORKS)
async def test_fields_are_found_however_a_framework_writes_a_result(
    run, example, form, provider, shop, monkeypatch
):
    find = shop.find_account
    monkeypatch.setattr(shop, "find_account", lambda *given: RESULT_FORMS[form](find(*given)))

    assert_refund_decided(example, await run(example), provider)


@pytest.mark.parametrize("example", STEPS)
async def test_a_refused_call_is_raised_once_with_our_message(run, example, model, capsys):
    model.strays = True

    with pytest.raises(
        Exception, match="gateway refused a call to `crm_lookup` at argument `email`"
    ):
        await run(example)

    assert model.steps == STEPS[example][: STEPS[example].index("crm_lookup") + 1]
    assert "The CRM looked up" not in capsys.readouterr().out


@pytest.mark.parametrize("example", STEPS)
async def test_a_second_try_after_a_miscopied_token_goes_unnoticed(run, example, model, provider):
    model.miscopies = True

    lines = await run(example)

    assert_refund_decided(example, lines, provider)
    assert model.steps.count("crm_lookup") == 2


@pytest.mark.parametrize("stream", [False], ids=["whole"])
@pytest.mark.parametrize("broken", [{"order_id": "#20260903001"}, {"reason": "Twice. " * 20}])
async def test_an_answer_without_tokens_keeps_its_limits(run, provider, broken):
    """Or the provider would let through an answer that the framework then rejects."""
    await run("with_agents_sdk.py")

    sent = Draft202012Validator(provider.last.json["text"]["format"]["schema"])
    assert sent.is_valid(DECISION)
    assert not sent.is_valid(DECISION | broken)


class Row(BaseModel):
    """An account does not fit this."""

    internal_score: int
    customer: dict[str, bool]


@pytest.mark.parametrize("stream", [False], ids=["whole"])
@pytest.mark.parametrize("written", [str, ValidationError.json], ids=["text", "json"])
async def test_fields_are_found_in_a_validation_error(run, written, provider, shop, monkeypatch):
    with pytest.raises(ValidationError) as raised:
        Row(**asdict(shop.find_account(CUSTOMER_ID, EMAIL, shop.CRM_TOKEN)))
    monkeypatch.setattr(shop, "find_account", lambda *_: f"Failed: {written(raised.value)}")

    await run("with_agents_sdk.py")

    assert "valid integer" in provider.everything
    assert [value for value in KEPT_FROM_THE_MODEL if value in provider.everything] == []


@pytest.mark.parametrize("form", ["tool", "text"])
async def test_an_address_that_is_not_revealed_need_not_be_invented(
    start, policy, model, shop, form
):
    """A token there fails the client's validation. A made-up address would pass it."""
    policy["classes"]["customer_email"]["reveal"] = False
    del policy["tools"]["final_result*"]
    gateway = await start(yaml.safe_dump(policy))
    schema = shop.Decision.model_json_schema()
    answer = {"type": "json_schema", "json_schema": {"name": "decision", "schema": schema}}
    tools = [chat.tool("final_result", **schema["properties"])]
    asked = {"tools": tools} if form == "tool" else {"response_format": answer}

    reply = await gateway.chat(chat.user(shop.REQUEST), **asked)

    written = arguments_of(reply) if form == "tool" else json.loads(reply["content"])
    assert written["customer_email"] == gateway.provider.last.token("customer_email")
