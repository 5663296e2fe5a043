"""A conversation's earlier turns are kept, and that changes no result."""

import json
import time
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core import cut, protect
from gateway.core.parts import PartReader
from gateway.core.values import TO_SEARCH
from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.chat import Chat
from tests.support import chat
from tests.support.guarding import Guarded, guard_for
from tests.support.values import EMAIL

POLICY = """
classes:
  name: {fields: [name], mode: token, reveal: true}
  rating: {fields: [rating]}
tools:
  echo: {bindings: {'**': [name, email]}}
  lookup: {result: {allow: [status]}}
"""
VALUES = ["White", "786 Elm Street", "张三丰", "98765432101", "Li", "$$-!$"]
TEXTS = [
    *VALUES,
    EMAIL,
    "9876 5432 101",
    "786 Elm St...reet",
    "yes",
    "true",
    "Nzg2IEVsbSBTdHJlZXQ=",
]


def call(tool, text):
    message = chat.assistant(None, (tool, json.dumps({"a": text})))
    message["tool_calls"][0]["id"] = "call"
    return message


TURNS = st.one_of(
    st.builds(
        lambda role, text: {"role": role, "content": f"It is {text}"},
        st.sampled_from(["user", "assistant"]),
        st.sampled_from(TEXTS),
    ),
    st.builds(
        lambda key, value: {"role": "tool", "tool_call_id": "call", "content": json.dumps({key: value})},
        st.sampled_from(["name", "rating", "status"]),
        st.sampled_from([*VALUES, 1, True]),
    ),
    st.builds(
        lambda text: {"role": "system", "content": f"It is {text}"},
        st.sampled_from(["White", "98765432101", "yes"]),
    ),
    st.builds(call, st.sampled_from(["echo", "lookup"]), st.sampled_from(TEXTS)),
)  # fmt: skip


def all_that_is_seen(guarded, turns):
    """The reply echoes a token, so that memos are left for turns that were sent before."""
    sent = guarded.protect(*turns)
    context = guarded.context
    tokens = [m["content"][10:-2] for m in sent if str(m["content"]).startswith('{"name": "[[')]
    for token in tokens[:1]:
        reply = chat.completion(
            chat.assistant(f"It is {token}", ("echo", json.dumps({"a": token})))
        )
        ReplyGuard(context).scan(reply, Chat.reply_shape)
    return (
        sent,
        context.tally,
        context.facts.conversation,
        context.facts.lossy_stand_ins,
        context.facts.holds_stand_in,
        {value.text(TO_SEARCH) for value in context.facts.replaced},
        {value.text(TO_SEARCH) for value in context.facts.in_the_open},
        [new is old for new, old in zip(sent, turns, strict=True)],
    )


@pytest.mark.parametrize("in_run", [2, 3, cut.TURNS_IN_RUN])
@settings(max_examples=150)
@given(st.lists(TURNS, min_size=4, max_size=5), st.booleans(), st.data())
def test_growing_edited_and_interleaved_conversations(in_run, opening, named, data):
    cached, plain = (Guarded(POLICY, named=named, cached=each) for each in (True, False))
    conversations = [opening.copy(), opening.copy(), []]
    for _ in range(14):
        turns = data.draw(st.sampled_from(conversations))
        step = data.draw(st.sampled_from(["grow"] * 5 + ["again", "edit", "cut"]))
        if step == "grow" or not turns:
            turns += data.draw(st.lists(TURNS, min_size=1, max_size=2))
        elif step != "again":
            index = data.draw(st.integers(0, len(turns) - 1))
            turns[index : index + 1] = [data.draw(TURNS)] if step == "edit" else []
        with patch.object(cut, "TURNS_IN_RUN", in_run):
            assert all_that_is_seen(cached, turns) == all_that_is_seen(plain, turns)


def long_history(guarded, unusual_turn):
    """A hundred turns, of which the first eighty are in runs by now."""
    turns = [{"role": "user", "content": f"Write to pat{n}@example.test"} for n in range(100)]
    turns[37] = unusual_turn
    for _ in range(2):
        guarded.protect(*turns)
    return turns


def test_a_long_history_is_handled_a_run_at_a_time():
    guarded = Guarded(POLICY)
    turns = long_history(guarded, {"role": "user", "content": "Hello"})
    with patch.object(protect, "last_outcome", wraps=protect.last_outcome) as looked_at:
        sent = guarded.protect(*turns)
    assert looked_at.call_count == 5 + 20
    assert sent == Guarded(POLICY, cached=False).protect(*turns)
    assert sum(guarded.context.tally.stopped.values()) == 99


def test_a_value_that_is_declared_later_is_found_within_a_run():
    guarded = Guarded(POLICY)
    turns = long_history(guarded, {"role": "user", "content": "Is it Zorblat Quine?"})
    assert "Zorblat" in json.dumps(guarded.protect(*turns))
    for _ in range(3):
        sent = guarded.protect(*turns, chat.tool_result('{"name": "Zorblat Quine"}'))
        assert "Zorblat" not in json.dumps(sent)


def test_a_refusal_names_the_turn_and_not_its_run():
    guarded = Guarded(POLICY)
    link = {"type": "image_url", "image_url": {"url": "https://example.test/zq8841207x.png"}}
    guarded.guard = guard_for(POLICY + "attachments: {media: allow}")
    turns = long_history(guarded, {"role": "user", "content": [link]})
    with pytest.raises(Refusal, match=r"messages\[37\]"):
        guarded.protect(*turns, chat.tool_result('{"name": "zq8841207x"}'))


def test_a_turn_reads_only_the_latest_messages(monkeypatch):
    visited, start = [], PartReader.__init__
    monkeypatch.setattr(PartReader, "__init__", lambda *args: visited.append(start(*args)))
    guarded, turns = Guarded(POLICY), []
    for number in range(50):
        turns += [
            {"role": "assistant", "content": f"Answer {number}"},
            {"role": "user", "content": f"Write to pat{number}@example.test"},
        ]
        visited.clear()
        # As clients do, the cache mark moves on to the last message.
        sent = guarded.protect(*turns[:-1], turns[-1] | {"cache_control": {"type": "ephemeral"}})
    assert len(visited) <= 3
    assert "@" not in json.dumps(sent)
    assert sum(guarded.context.tally.stopped.values()) == 50


def test_another_session_gets_its_own_tokens():
    first, second = Guarded(POLICY), Guarded(POLICY)
    second.cache, second.session._key = first.cache, b"another key"
    turns = [{"role": "user", "content": f"{number} {EMAIL}"} for number in range(6)]
    shown = [guarded.protect(*turns) for guarded in (first, first, first, second)]
    assert shown[0] == shown[1] == shown[2] != shown[3]


def test_a_kept_history_still_renews_its_values(monkeypatch):
    guarded, now = Guarded(POLICY), time.time()
    turns = [{"role": "user", "content": f"{number} {EMAIL}"} for number in range(6)]
    for minutes in range(0, 3 * 24 * 60, 10):  # three times as long as a value lives
        monkeypatch.setattr(time, "time", lambda minutes=minutes: now + 60 * minutes)
        token = guarded.protect(*turns)[0]["content"]
        guarded.session.renew(guarded.session.due)
        guarded.session.due.clear()
        held = guarded.session._values.get(token[-14:-2])
        assert held.expires >= time.time() + guarded.session.lifetime


def test_a_client_that_drops_its_oldest_turns_fills_the_cache_with_no_runs():
    guarded, turns = Guarded(POLICY), [chat.user(f"Turn {number}") for number in range(100)]
    with patch.object(cut, "_run_of") as joined:
        for first in range(0, 60, 2):
            guarded.protect(*turns[first : first + 40])
    assert not joined.called


def test_a_run_is_not_used_once_the_cache_has_dropped_one_of_its_turns():
    guarded = Guarded(POLICY)
    turns = long_history(guarded, chat.user("Hello"))
    del guarded.cache._parts[next(key for key in guarded.cache._parts if key[-1].endswith(b'o"}'))]
    with patch.object(protect, "last_outcome", wraps=protect.last_outcome) as looked_at:
        guarded.protect(*turns)
    assert looked_at.call_count == 4 + 16 + 20


def test_a_refusal_names_the_place_of_a_kept_turn_in_this_request():
    audio = chat.user([{"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}])
    guarded = Guarded(POLICY)
    guarded.protect(chat.user("a"), chat.user("b"), audio, chat.user("c"))
    with pytest.raises(Refusal, match=r"messages\[0\]"):
        guarded.protect(audio)
