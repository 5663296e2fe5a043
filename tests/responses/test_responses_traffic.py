"""Recorded Responses exchanges, through the gateway."""

import json

from tests.support import chat, responses
from tests.support.needs import shared_rows
from tests.support.provider import Reply
from tests.support.values import POLICY, SECRET

# Ids, parameters and ciphertext. Every other string of a request is a place for text.
STRUCTURE = set(
    "type role id call_id name namespace status phase execution model include service_tier"
    " truncation tool_choice mode verbosity ttl detail encrypted_content previous_response_id"
    " conversation file_id file_ids container_id vector_store_ids server_label format $schema"
    " custom-header-key".split()
)


def recorded():
    rows = shared_rows("recorded-exchanges.jsonl")
    return [row for row in rows if row["protocol"] == "responses"]


def meaning(raw):
    """The events, with the deltas of each text joined and put apart."""
    texts, others = {}, []
    for event in chat.events(raw):
        event.pop("sequence_number", None)
        if event["type"].endswith(".delta"):
            key = [event.get(k) for k in ("type", "output_index", "content_index", "summary_index")]
            text, logprobs = texts.get(tuple(key), ("", []))
            texts[tuple(key)] = text + event["delta"], logprobs + event.get("logprobs", [])
        else:
            others.append(event)
    return texts, others


async def test_recorded_exchanges_keep_their_meaning(start, provider):
    gateway = await start("{notice: false, attachments: {media: allow}}")
    changed = []
    for row in recorded():
        sent, answer = json.dumps(row["request"]).encode(), row["response"].encode()
        provider.answer = Reply(answer, row["status"], row["content_type"])
        got = await gateway.post(sent, row["path"])
        read = meaning if answer.startswith((b"event", b"data", b":")) else bytes
        if (got.status, provider.last.raw, provider.last.path) != (
            row["status"],
            sent,
            row["path"],
        ):
            changed.append((row["id"], "request", got.body[:200]))
        elif read(got.body) != read(answer):
            changed.append((row["id"], "reply", gateway.audit()[-1]["stopped"]))
    assert len(recorded()) > 80
    assert changed == []


def with_one_planted(value, key=""):
    if isinstance(value, dict):
        for name, member in value.items():
            yield from (value | {name: new} for new in with_one_planted(member, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            for new in with_one_planted(item, key):
                yield [*value[:index], new, *value[index + 1 :]]
    elif isinstance(value, str) and key not in STRUCTURE and not value.startswith("data:"):
        yield f"{value} {SECRET}"


async def test_a_value_planted_in_any_text_never_arrives(start, provider):
    gateway = await start(POLICY + "attachments: {media: allow}")
    provider.answer = responses.response([])
    planted = 0
    for row in recorded():
        for request in with_one_planted(row["request"]):
            got = await gateway.post(request, row["path"])
            planted += 1
            if b"a link holds" in got.body and not provider.seen:
                continue
            assert got.status == 200, (row["id"], got.body)
            assert SECRET.encode() not in provider.seen.pop().raw, row["id"]
    assert planted > 400
