"""Recorded conversations and exchanges, through the gateway."""

import json
import re

import pytest

from tests.support import chat
from tests.support.needs import shared_rows
from tests.support.provider import TOKEN, Reply
from tests.support.recorded import data_in, stand_ins_shown, with_stand_ins
from tests.support.values import NOBODY_HIDDEN

DECLARED = ("email", "address1", "user_id", "last_name")
RETAIL_POLICY = """
classes:
  customer_email: {fields: [email], mode: token}
  street: {fields: [address1], mode: token}
  user: {fields: [user_id], mode: token}
  surname: {fields: [last_name], mode: token}
tools:
  '*':
    bindings:
      email: [customer_email, email]
      address1: [street, address]
      user_id: [user, person, surname]
      last_name: [surname, person]
      summary: [customer_email, email, street, user, surname, person, address]
      '**': [person, address]
"""
FIELD = re.compile(rf'"({"|".join(DECLARED)})": ?"([^"]+)"')
EMAIL = re.compile(r"[\w.]+@\w+\.\w+")


@pytest.mark.parametrize("share", range(2))
async def test_retail_conversations(start, provider, stream, share):
    gateway = await start(RETAIL_POLICY)
    retail = [
        row for row in shared_rows("agent-conversations.jsonl") if row["id"].startswith("retail")
    ]
    written = []
    for row in retail[share::2]:
        declared = set()
        for turn, recorded in enumerate(messages := row["messages"]):
            if recorded["role"] == "assistant" and turn > 1:
                history = messages[:turn]

                def write(seen, history=history, recorded=recorded):
                    if not recorded.get("tool_calls"):
                        return recorded
                    message = with_stand_ins(
                        recorded, stand_ins_shown(history, seen.json["messages"])
                    )
                    written.extend(call["function"]["arguments"] for call in message["tool_calls"])
                    return message

                provider.answer = chat.answering(write, size=40)
                # Through `extra_body`, because the SDK takes long to check a history's types.
                body = {"messages": history, "tools": row["tools"]}
                got = await gateway.chat(stream=stream, extra_body=body)
                assert got.get("tool_calls") == (recorded.get("tool_calls") or None), row["id"]
                received = provider.seen.pop()
                texts = "\n".join(map(data_in, received.json["messages"]))
                assert all(TOKEN.fullmatch(value) for _, value in FIELD.findall(texts))
                assert not EMAIL.search(received.raw.decode())
                for value in declared:
                    assert not re.search(rf"\b{re.escape(value)}\b", received.raw.decode()), row[
                        "id"
                    ]
            declared |= {value for _, value in FIELD.findall(data_in(recorded)) if len(value) >= 4}
    restored = sum(c["decision"] == "restored" for line in gateway.audit() for c in line["calls"])
    assert restored >= sum(bool(TOKEN.search(text)) for text in written) > 40


def accumulated(raw):
    """What a client makes of a stream."""
    whole = {}

    def add(into, piece):
        for key, value in piece.items():
            if value in (None, "", [], {}) or key == "obfuscation":
                continue
            if isinstance(value, dict):
                add(into.setdefault(key, {}), value)
            elif key in ("choices", "tool_calls"):
                for item in value:
                    add(into.setdefault(key, {}).setdefault(item.get("index", 0), {}), item)
            elif isinstance(value, list):
                into.setdefault(f"{key}[]", []).extend(value)
            elif key in ("content", "arguments", "reasoning", "reasoning_content", "refusal"):
                into[key] = into.get(key, "") + value
            else:
                into[key] = value

    for event in chat.events(raw):
        add(whole, event)
    return whole


async def test_recorded_exchanges_keep_their_meaning(start, provider):
    gateway = await start(NOBODY_HIDDEN[:-1] + ", attachments: {media: allow}}")
    rows = [row for row in shared_rows("recorded-exchanges.jsonl") if row["protocol"] == "chat"]
    changed = []
    for row in rows:
        sent, answer = json.dumps(row["request"]).encode(), row["response"].encode()
        provider.answer = Reply(answer, row["status"], row["content_type"])
        got = await gateway.post(sent, row["path"])
        meaning = accumulated if "event-stream" in row["content_type"] else bytes
        if (got.status, provider.last.raw, provider.last.path) != (
            row["status"],
            sent,
            row["path"],
        ):
            changed.append((row["id"], "request", got.body[:200]))
        elif meaning(got.body) != meaning(answer):
            changed.append((row["id"], "reply", gateway.audit()[-1]["stopped"]))
    assert len(rows) > 190
    assert changed == []
