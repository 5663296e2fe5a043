"""A token is its id: what is left of the wrapping does not matter, and an id is never guessed."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.shapes import Arguments
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import CallRefused
from tests.support import chat
from tests.support.dialects import DIALECTS
from tests.support.guarding import Guarded
from tests.support.harness import arguments_of
from tests.support.values import SECRET

POLICY = f"""
classes:
  secret: {{values: [{SECRET}], mode: token}}
  nickname: {{fields: [nickname], mode: token, reveal: true}}
tools:
  crm_lookup: {{bindings: {{token: secret, nickname: nickname}}}}
  think: {{unbound: keep}}
damaged_tokens: refuse
"""
FORMS = [
    "ID", "p:CLASS:ID", "[p:CLASS:ID]", "[[p:CLASS:ID]", "[[p:CLASS:ID", "p:CLASS:ID]]", "CLASS:ID",
    "[[CLASS:ID]]", "[[p:ID]]", "[[ID]]", "[ID]", "ID]]", "[[p:email:ID]]", "[[p:kind:ID]]",
]  # fmt: skip


def written(form, token):
    return form.replace("CLASS", token.split(":")[1]).replace("ID", token[-14:-2])


def bound(guarded, tool, arguments):
    return ReplyGuard(guarded.context).scan(arguments, Arguments(tool))


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_every_form_is_restored_in_every_protocol(start, provider, dialect, stream):
    gateway, protocol = await start(POLICY), dialect()

    def answer(seen):
        forms = [written(form, seen.token("secret")) for form in FORMS]
        calls = [("crm_lookup", {"token": [*forms, *(f"key {form}, now" for form in forms)]})]
        return protocol.answering("", calls)(seen)

    provider.answer = answer
    got = await protocol.ask(gateway, stream)
    assert got.calls == [{"token": [SECRET] * len(FORMS) + [f"key {SECRET}, now"] * len(FORMS)}]


@pytest.mark.parametrize("form", FORMS)
def test_an_id_gets_no_further_than_its_token(form):
    guarded = Guarded(POLICY)
    text = written(form, guarded.shown(SECRET))
    with pytest.raises(CallRefused, match=r"class secret.*no binding"):
        bound(guarded, "crm_lookup", {"nickname": text})
    assert bound(guarded, "think", {"about": text}) == {"about": text}
    assert Channel(guarded.context, reveals=frozenset({"nickname"})).close(text) == text


def test_a_label_cannot_borrow_another_class_binding():
    guarded = Guarded(POLICY)
    disguised = guarded.shown(SECRET).replace("secret", "nickname")
    with pytest.raises(CallRefused):
        bound(guarded, "crm_lookup", {"nickname": disguised})
    assert Channel(guarded.context, reveals=frozenset({"nickname"})).close(disguised) == disguised


@pytest.mark.parametrize("form", ["ID", "p:CLASS:ID", "[ID]", "[[p:CLASS:ID]]"])
def test_an_id_with_a_wrong_character_is_refused(form):
    guarded = Guarded(POLICY)
    token = guarded.shown(SECRET)
    with pytest.raises(CallRefused, match=r"damaged|unknown"):
        bound(guarded, "crm_lookup", {"token": written(form, token[:-3] + "0]]")})


def test_the_brackets_of_a_list_stay():
    guarded = Guarded(POLICY)
    text = written("[ID, ID] mailto:ID", guarded.shown(SECRET))
    assert bound(guarded, "crm_lookup", {"token": text}) == {
        "token": f"[{SECRET}, {SECRET}] mailto:{SECRET}"
    }


@settings(max_examples=150)
@given(st.sampled_from(FORMS), st.integers(0, 400), st.integers(1, 9))
def test_an_id_is_revealed_however_the_stream_is_cut(form, number, size):
    guarded, name = Guarded(POLICY), f"Zuzu-{number}"
    token = json.loads(guarded.shown(json.dumps({"nickname": name})))["nickname"]
    channel = Channel(guarded.context, reveals=frozenset({"nickname"}))
    pieces = chat.cut(f"Hello {written(form, token)} and welcome", size)
    assert "".join(map(channel.feed, pieces)) + channel.close() == f"Hello {name} and welcome"


async def test_a_replayed_call_goes_out_as_the_model_wrote_it(start, provider):
    gateway = await start(POLICY)
    await gateway.chat(chat.user(SECRET))
    bare = written("ID", provider.last.token("secret"))
    calls = (
        ("crm_lookup", {"token": bare}),
        ("think", {"nickname": bare, "note": f"password: {bare}"}),
    )
    provider.answer = chat.answering(said := chat.assistant(None, *calls))
    reply = await gateway.chat(chat.user(SECRET))
    assert arguments_of(reply) == {"token": SECRET}
    await gateway.chat(chat.user(SECRET), reply)
    assert provider.last.json["messages"][-1] == said


@pytest.mark.parametrize("form", ['{"token":ID}', "redis://:ID@host", "[1, [2, ID]]", "keys[ID]"])
def test_the_punctuation_around_a_bare_id_is_kept(form):
    guarded = Guarded(POLICY)
    text = written(form, guarded.shown(SECRET))
    assert bound(guarded, "crm_lookup", {"token": text}) == {"token": form.replace("ID", SECRET)}
