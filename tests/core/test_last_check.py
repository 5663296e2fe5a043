"""With any one replacing step broken, the last check still keeps a value from the provider."""

import json

import pytest

from gateway.core import last_check, parts, protect, replace
from gateway.core.reach import Conversation
from gateway.core.values import SESSION, Plaintext
from gateway.engine.envelope import Envelope
from gateway.finding.scanner import Scanner
from gateway.protocols.chat import Chat
from gateway.text.document import Document
from tests.support import chat, messages, responses
from tests.support.harness import error_of
from tests.support.values import EMAIL, SECRET

POLICY = f"classes: {{secret: {{values: [{SECRET}], fields: [crmToken], mode: token}}}}"
CODE = 'crm-"7Hq2"é'
BODY = {"messages": [chat.user(f"Is {CODE} right, {EMAIL}?"), chat.tool_result({"crmToken": CODE})]}
_walk = parts.leaves_of
BREAKAGES = {
    "searching": (Scanner, "known", lambda *_: []),
    "walking": (
        parts,
        "leaves_of",
        lambda value, shape, place: [] if place == ("messages", 0) else _walk(value, shape, place),
    ),
    "merging": (Scanner, "merge", lambda _, hits: hits[1:]),
    "splicing": (replace, "splice", lambda text, _: text),
    "editing": (replace, "edited", lambda value, *_: value),
    "assembling": (protect, "_assembled", lambda given, _: given),
    "writing": (Document, "write", lambda document, _: document.raw),
    "finishing": (Chat, "after", lambda _, context, request, protected: request.body),
}


@pytest.mark.parametrize("step", BREAKAGES)
async def test_a_broken_step_stops_the_request(start, provider, monkeypatch, step):
    gateway = await start(POLICY)
    monkeypatch.setattr(*BREAKAGES[step])
    reply = await gateway.post(BODY)
    assert (reply.status, error_of(reply)["code"], provider.seen) == (500, "last_check_failed", [])
    metrics = await gateway.metrics()
    assert 'gateway_refusals_total{code="last_check_failed"} 1' in metrics
    assert not any(value in f"{reply.body}{metrics}{gateway.audit()}" for value in (EMAIL, "7Hq2"))


async def test_a_stale_cache_stops_the_request(start, provider, monkeypatch):
    gateway = await start(POLICY)
    await gateway.post({"messages": BODY["messages"][:1]})
    monkeypatch.setattr("gateway.core.cache._still_holds", lambda *_: True)
    assert (await gateway.post(BODY)).status == 500


async def test_a_registered_value_is_stopped_though_nothing_found_it(start, provider, monkeypatch):
    listed = [f"member-{number}-zq" for number in range(200)]
    gateway = await start(f"classes: {{member: {{values: [{', '.join(listed)}]}}}}")
    monkeypatch.setattr(Scanner, "known", lambda *_: [])
    for value in (listed[0], listed[-1]):
        assert (await gateway.post({"messages": [chat.user(f"Hi\n{value}")]})).status == 500
        assert (await gateway.post({"messages": [chat.user(f"x{value}y")]})).status == 200


@pytest.mark.parametrize(
    "place", [{"headers": {"x-note": SECRET}}, {"path": f"/v1/chat/completions?q={SECRET}"}]
)
async def test_the_url_and_headers_are_checked(start, provider, monkeypatch, place):
    gateway = await start(POLICY)
    assert (await gateway.post(BODY, **place)).status == 200
    monkeypatch.setattr(
        Envelope, "as_shown", lambda envelope, _: (envelope._query, envelope._headers)
    )
    assert (await gateway.post(BODY, **place)).status == 500
    assert SECRET not in provider.everything


async def test_reach_cannot_spare_a_registered_value(start, provider, monkeypatch):
    gateway = await start(POLICY)
    monkeypatch.setattr(Conversation, "is_reached", lambda *_: False)
    assert (await gateway.post({"messages": [{"role": "system", "content": SECRET}]})).status == 500


async def test_an_id_that_is_also_a_declared_value_passes(start, provider):
    gateway = await start(POLICY)
    await gateway.chat(chat.tool_result({"crmToken": "call_8Hq2Lx9"}, "call_8Hq2Lx9"))
    assert provider.last.raw.count(b"call_8Hq2Lx9") == 1


def test_nothing_else_can_clear_a_request():
    with pytest.raises(TypeError):
        last_check.Cleared(object(), "/", "", [], b"")


async def test_a_value_that_another_request_teaches_meanwhile_is_replaced_everywhere(
    start, provider, monkeypatch
):
    gateway, replace_in = await start(POLICY), protect.replace_in

    def interrupted(conversation, *part):
        outcome = replace_in(conversation, *part)
        conversation.context.session.hold(Plaintext("secret", "crm-8Zk3Wp"), SESSION)
        return outcome

    monkeypatch.setattr(protect, "replace_in", interrupted)
    turns = [chat.user("Is crm-8Zk3Wp right?"), chat.user("I mean crm-8Zk3Wp.")]
    assert (await gateway.post({"messages": turns})).status == 200
    assert "crm-8Zk3Wp" not in provider.everything


@pytest.mark.parametrize("rule", ["enabled: false", "enforce: false", "allow: ['*']"])
async def test_an_old_token_of_what_the_policy_now_lets_pass_stops_nothing(start, provider, rule):
    gateway = await start()
    await gateway.chat(chat.user(EMAIL))
    history = chat.user(EMAIL), chat.assistant(f"Is it {provider.last.token('email')}?")
    gateway.policy = f"classes: {{email: {{{rule}}}}}"
    await gateway.restart()
    await gateway.chat(*history, chat.user("Yes"))
    assert EMAIL in provider.last.everything


@pytest.mark.parametrize(
    ("value", "more"),
    [
        ("v1/chat/completions", {}),
        ("Hans Kova", {"stop": '"Hans Kova\\u010d"'}),
        ("crm-8Zk3Wp", {"stop": "C:\\dcrm-8Zk3Wp"}),
    ],
)
async def test_what_only_resembles_a_replaced_value_stops_nothing(start, value, more):
    gateway = await start(POLICY)
    body = {"messages": [chat.tool_result({"crmToken": value})]} | more
    assert (await gateway.post(body)).status == 200


async def test_a_declared_value_may_equal_a_keyword(start, provider):
    gateway, word = await start(POLICY), "reasoning.encrypted_content"
    provider.answer = responses.answering(lambda _: [responses.message("ok")])
    body = {"input": f"crmToken: {word}", "include": [word]}
    assert (await gateway.post(body, "/v1/responses")).status == 200


async def test_a_hint_may_hold_a_listed_value(start):
    gateway = await start(
        "classes: {org: {values: [Zentrix Ltd], mode: hint, hint: a Zentrix Ltd unit}}"
    )
    assert (await gateway.post({"messages": [chat.user("Ask Zentrix Ltd")]})).status == 200


@pytest.mark.parametrize("key", ["id", "name", "headers"])
async def test_a_key_of_a_tools_data_is_no_exemption(start, provider, monkeypatch, key):
    gateway = await start(POLICY)
    monkeypatch.setattr(Scanner, "known", lambda *_: [])
    call = messages.tool_use("find", {key: SECRET}, "toolu_1")
    body = messages.request({"role": "assistant", "content": [call]})
    assert (await gateway.post(body, "/v1/messages")).status == 500
    result = {"functionResponse": {"name": "find", "response": {key: SECRET}}}
    path = "/v1beta/models/m:generateContent"
    assert (await gateway.post({"contents": [{"parts": [result]}]}, path)).status == 500


@pytest.mark.parametrize(
    "value", ["nora.b@example.com", "José Núñez 7", 'C:\\users\\"n" 7', "张三丰 7"]
)
@pytest.mark.parametrize("before", ["", "\\", "\n", "\f", "→"])
def test_one_value_among_thousands_is_noticed(value, before):
    wanted = {value, *(f"member-{number}-zq" for number in range(3500))}
    for in_ascii in (True, False):
        body = json.dumps({"content": f"{before}{value}."}, ensure_ascii=in_ascii).encode()
        assert last_check._present(wanted, body) == {value}
        for lead in range(last_check._SECTION - 30, last_check._SECTION - 5):
            words = last_check._words_in(b"x" * lead + b" " + body)
            assert words.issuperset(last_check._own_words(value))
    assert last_check._stands_in(wanted, f"x{value} {before}{value}.")
    assert not last_check._stands_in(wanted, f"é{value}é")
