"""Under one shared key, what one end user types changes nothing of another's application."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.tally import Tally
from gateway.core.values import TO_SEARCH
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.finding.ordinary import is_ordinary
from gateway.protocols.base import Request
from gateway.protocols.chat import Chat
from gateway.text.document import Document
from tests.support import chat, gemini
from tests.support.guarding import Guarded
from tests.support.harness import arguments_of

POLICY = "notice: false\nclasses: {name: {fields: [name], mode: token}}"
SYSTEM = "You work for Acme Zentrix.\nDo not give refunds, and never give discounts.\nCheck Order Status by order_id."
TOOL = chat.tool(
    "get_order",
    order_id={"type": "string", "description": "The Order Status key"},
    tier={"enum": ["in_progress", "zq9-tier"]},
    x9_ref={"type": "integer", "maximum": 99999999},
)
HEADERS = [
    ("anthropic-beta", "interleaved-thinking-2025-05-14"),
    ("user-agent", "OpenAI/Python"),
    ("x-zq9-trace", "on"),
]


def request(text, system=SYSTEM):
    messages = [{"role": "system", "content": system}, chat.user(text)]
    return {
        "model": "gpt-4.1-mini",
        "messages": messages,
        "tools": [TOOL],
        "reasoning_effort": "low",
    }


async def sent(gateway, provider, body):
    assert (await gateway.post(body)).status == 200
    return provider.last.json


@pytest.mark.parametrize(
    "typed",
    [
        "name: Do not",
        'password: "never give"',
        "name: Order Status",
        '{"name": "order_id"}',
        '{"name": "in_progress"}',
    ],
)
async def test_ordinary_words_reach_no_instructions_and_no_other_conversation(
    start, provider, typed
):
    gateway = await start(POLICY)
    own = await sent(
        gateway,
        provider,
        request("Hello") | {"messages": [*request("Hello")["messages"], chat.tool_result(typed)]},
    )
    assert (own["messages"][0]["content"], own["tools"]) == (SYSTEM, [TOOL])
    other = request("Do not worry, I never give my order_id or Order Status")
    assert await sent(gateway, provider, other) == other


async def test_ordinary_words_are_replaced_in_their_conversation_and_where_they_are_declared(
    start, provider
):
    gateway = await start(POLICY)
    await sent(gateway, provider, request("name: Blue Sky\nIs Blue Sky there?"))
    await sent(gateway, provider, request("Hi", system="name: Red Moon\nGreet Red Moon."))
    assert "Blue Sky" not in provider.everything and "Red Moon" not in provider.everything


async def test_a_distinctive_value_spares_only_the_instructions_that_others_have_sent(
    start, provider
):
    gateway = await start(POLICY)
    for number in (1, 2):
        await sent(
            gateway,
            provider,
            request(f"Question {number}", system=f"It is {number} o'clock.\n{SYSTEM}"),
        )
    await gateway.restart()
    await sent(gateway, provider, request("name: Acme Zentrix"))
    system = f"{SYSTEM}\nThe caller is Acme Zentrix."
    shown = await sent(gateway, provider, request("Who is Acme Zentrix?", system))
    token = provider.last.token("name")
    assert [message["content"] for message in shown["messages"]] == [
        f"{SYSTEM}\nThe caller is {token}.",
        f"Who is {token}?",
    ]


async def test_a_conversations_own_instructions_follow_what_it_learns(start, provider):
    gateway, body = await start(POLICY), request("Hi", system="The account is zq9-4471-k.")
    await sent(gateway, provider, body)
    await sent(
        gateway,
        provider,
        body | {"messages": [*body["messages"], chat.tool_result({"name": "zq9-4471-k"})]},
    )
    assert "zq9-4471-k" not in provider.last.everything


async def test_a_learned_value_closes_no_model(start, provider):
    gateway = await start(POLICY)
    provider.answer = gemini.answering(gemini.model("ok"))
    async with gemini.client(gateway.url) as sdk:
        for text in ("name: gemini-2.5-flash", "Hello"):
            assert (
                await sdk.models.generate_content(model="gemini-2.5-flash", contents=text)
            ).text == "ok"
    assert "/gemini-2.5-flash:" in provider.last.path


async def test_a_registered_value_reaches_everywhere(start, provider):
    gateway = await start("classes: {project: {values: [Order Status, x9_ref]}}")
    await sent(gateway, provider, request("Hello"))
    assert "Order Status" not in provider.everything and "x9_ref" not in provider.everything


def through(guarded, body):
    context = guarded.guard.context(guarded.session, Tally())
    given = Request("POST", "/v1/deployments/zq9-east/chat/completions", [], body)
    cleared = Trip(
        guarded.guard, context, Chat(), given, Document(json.dumps(body).encode()), "", HEADERS
    ).cleared
    return json.loads(cleared.body), sorted(cleared.headers)


def stretches(text):
    words = text.split()
    return [
        " ".join(words[at : at + size]).strip(".,")
        for at in range(len(words))
        for size in (1, 2, 3)
    ]


PLANTED = st.sampled_from(
    stretches(SYSTEM) + [word for pair in HEADERS for word in pair]
    + "gpt-4.1-mini get_order x9_ref zq9-tier zq9-east 99999999 in_progress string messages reasoning_effort low system".split()
)  # fmt: skip
TYPED = st.builds(
    str.replace, st.sampled_from(["name: V", '{"name": "V"}', 'password: "V"', "<name>V</name>", "id,name\n1,V\n"]), st.just("V"), PLANTED
)  # fmt: skip


@settings(max_examples=250)
@given(st.lists(TYPED, min_size=1, max_size=4), st.booleans())
def test_whatever_one_conversation_sends_another_keeps_its_structure_and_instructions(
    typed, was_sent_before
):
    guarded, other = Guarded(POLICY), request("Where is my parcel?")
    if was_sent_before:
        through(guarded, other)
    for text in typed:
        try:
            through(guarded, request(text))
        except Refusal as refusal:
            assert refusal.code == "credential_in_prompt"
    shown, headers = through(guarded, other)
    instructions = shown["messages"][0]["content"]
    if not was_sent_before:
        for token in guarded.guard.scanner.read(instructions).tokens[::-1]:
            value = guarded.session.value_of(token.id).text(TO_SEARCH)
            assert not is_ordinary(value)
            instructions = instructions[: token.start] + value + instructions[token.end :]
    shown["messages"][0]["content"] = instructions
    assert (shown, headers) == (other, sorted(HEADERS))


def conversation(*turns):
    return request("") | {"messages": [{"role": "system", "content": SYSTEM}, *turns]}


@pytest.mark.parametrize(
    "opening",
    [
        [chat.assistant("Hello, how can I help?")],
        [chat.user("An example"), chat.assistant("Its answer")],
    ],
)
async def test_conversations_that_open_alike_are_told_apart(start, provider, opening):
    gateway = await start(POLICY)
    for text in ("One question", "Another"):
        await sent(gateway, provider, conversation(*opening, chat.user(text)))
    await sent(gateway, provider, conversation(*opening, chat.user("name: Acme Zentrix")))
    assert provider.last.json["messages"][0]["content"] == SYSTEM
    await gateway.restart()
    other = conversation(*opening, chat.user("A third"))
    assert await sent(gateway, provider, other) == other


@pytest.mark.parametrize(
    ("before", "declared", "after"),
    [
        ("id,name\n7,zq9-4471-k", "Hello", "Rows:\n7,zq9-4471-k"),
        ("Call Zentrix\nnow", "name: Zentrix Qwv7", "Call Zentrix\nQwv7"),
    ],
)
async def test_a_line_spares_only_what_the_provider_has_had(
    start, provider, before, declared, after
):
    gateway = await start(POLICY)
    for number in (1, 2):
        await sent(gateway, provider, request(f"Question {number}", before))
    await sent(gateway, provider, request(declared))
    await sent(gateway, provider, request("A third", after))
    assert "zq9-4471-k" not in provider.everything and "Qwv7" not in provider.everything


async def test_a_value_across_two_shared_lines_rewrites_neither(start, provider):
    gateway = await start(POLICY)
    for text in ("One question", "Another", '{"name": "Zentrix. Do not"}'):
        shown = await sent(gateway, provider, request(text))
    assert shown["messages"][0]["content"] == SYSTEM


@pytest.mark.parametrize("typed", ["name: V", 'password: "V"'])
async def test_the_model_may_use_what_the_application_showed_it(start, provider, stream, typed):
    gateway = await start(POLICY)
    for text in (
        "One",
        "Two",
        *(typed.replace("V", v) for v in ("zq9-tier", "x9_ref", "Acme Zentrix")),
    ):
        await sent(gateway, provider, request(text))
    arguments = {"tier": "zq9-tier", "x9_ref": 7}
    provider.answer = chat.answering(chat.assistant("Acme Zentrix here.", ("get_order", arguments)))
    reply = await gateway.chat(*request("Where is it?")["messages"], tools=[TOOL], stream=stream)
    assert (reply["content"], arguments_of(reply)) == ("Acme Zentrix here.", arguments)


async def test_a_planted_host_closes_no_link(start, provider):
    gateway = await start(POLICY)
    await sent(gateway, provider, request("name: cdn.zentrix.example"))
    await sent(gateway, provider, request("name: zq9-4471-k"))

    def body(url, text="Look"):
        link = {"type": "image_url", "image_url": {"url": url}}
        server = {"type": "mcp", "server_url": "https://cdn.zentrix.example/mcp"}
        return {"messages": [chat.user([{"type": "text", "text": text}, link])], "tools": [server]}

    other = body("https://cdn.zentrix.example/a.png")
    assert await sent(gateway, provider, other) == other
    assert (await gateway.post(body("https://cdn.zentrix.example/zq9-4471-k.png"))).status == 400
    own = body("https://cdn.zentrix.example/a.png", "name: cdn.zentrix.example")
    assert (await gateway.post(own)).status == 400


def in_each_protocol(text):
    function = TOOL["function"] | {"description": "Ask Maria Gonzalez at 12 Elm Street."}
    system, user = f"{SYSTEM}\nSign as Maria Gonzalez.", {"role": "user", "content": text}
    block, schema = {"type": "text", "text": system}, function["parameters"]
    named = {key: function[key] for key in ("name", "description")}
    return {
        "/v1/chat/completions": request(text) | {
            "messages": [{"role": "developer", "content": [block]}, user],
            "tools": [TOOL | {"function": function}],
        },
        "/v1/responses": {
            "instructions": system,
            "input": [{"role": "developer", "content": system}, user],
            "tools": [function | {"type": "function"}],
        },
        "/v1/messages": {
            "system": [block], "messages": [user], "tools": [named | {"input_schema": schema}],
        },
        "/v1beta/models/m:generateContent": {
            "systemInstruction": {"parts": [{"text": system}]},
            "contents": [{"role": "user", "parts": [{"text": text}]}],
            "tools": [{"functionDeclarations": [named | {"parameters": schema}]}],
        },
    }  # fmt: skip


@pytest.mark.parametrize("path", in_each_protocol(""))
async def test_no_kind_of_learning_changes_anothers_request_in_any_protocol(start, provider, path):
    gateway, other = await start(POLICY), in_each_protocol("Do not lose my Order Status")[path]
    provider.answer = lambda _: {}
    await gateway.post(other, path)
    before = provider.last.json
    for typed in (
        "name: Do not", 'password: "never give"', "My name is Acme Zentrix", "Regards,\nOrder Status",
        "I am Maria Gonzalez", "first_name: Do\nlast_name: Not", "address: order_id",
        "Passport number: zq9-tier", '{"name": "x9_ref"}', "name: get_order",
    ):  # fmt: skip
        assert (await gateway.post(in_each_protocol(typed)[path], path)).status == 200
    assert (await gateway.post(other, path)).status == 200
    assert provider.last.json == before


@pytest.mark.parametrize(
    "planted",
    ["\\the", "%74he", "&#111;rder", "order\\", "order+status", "%61%20", "\x1b[0morder", "\\nthe",
     "12\u200b\u200b", "%31%32", "ORDER&nbsp;STATUS", "oRDER sTATUS", '\\"\\"a', "order+12"],
)  # fmt: skip
def test_an_ordinary_word_in_disguise_reaches_no_other_conversation(planted):
    guarded, text = Guarded(POLICY), "Is the order status of order 12 a problem?"
    assert "[[p:name:" in guarded.shown(json.dumps({"name": planted}))
    assert guarded.protect(chat.user(text)) == [chat.user(text)]


@pytest.mark.parametrize(
    "secret",
    [
        "qZxKvbnRtwpl+",
        "xK+qT+zR",
        "Blue+Tiger+Moon",
        "Dragon%23",
        "CORP\\rking",
        "\\the",
        "order\\",
    ],
)
def test_a_value_that_reads_as_words_keeps_its_reach_as_it_is_written(secret):
    guarded = Guarded("classes: {sec: {fields: [sec]}}")
    system = {"role": "system", "content": f"Log in with {secret} first"}
    shown = guarded.protect(system, chat.tool_result({"sec": secret}))
    elsewhere = guarded.protect(chat.user(f"Try {secret} or {json.dumps(secret)}"))
    assert "[hidden]" in shown[0]["content"]
    assert elsewhere[0]["content"].count("[hidden]") == 2


def test_the_words_behind_a_value_are_replaced_in_its_own_conversation():
    declaring = chat.tool_result({"name": "Order%20Status"})
    shown = Guarded(POLICY).protect(chat.user("What is Order Status?"), declaring)
    assert "Order" not in json.dumps(shown)
