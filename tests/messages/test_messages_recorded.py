"""Recorded Messages exchanges, through the gateway."""

import copy
import json

from tests.support import chat, messages
from tests.support.needs import shared_rows
from tests.support.provider import Reply
from tests.support.values import NOBODY_HIDDEN, POLICY, SECRET

# Ids, names, signatures, media and settings: what is not text.
STRUCTURE = set(
    "type role model id name tool_use_id tool_name server_name file_id container signature"
    " media_type ttl stop_reason retrieved_at format $schema".split()
)


def recorded():
    rows = [r for r in shared_rows("recorded-exchanges.jsonl") if r["protocol"] == "messages"]
    assert len(rows) > 70
    return rows


def accumulated(raw):
    """The blocks that a client makes of a stream, and the events around them."""
    blocks, others = [], []
    for event in chat.events(raw):
        if event["type"] == "content_block_start":
            assert event["index"] == len(blocks)
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key, piece in event["delta"].items():
                if key == "citation":
                    block.setdefault("citations", []).append(piece)
                elif key != "type" and piece:
                    block[key] = (block.get(key) or "") + piece
        else:
            others.append(json.dumps(event, sort_keys=True))
    return blocks, sorted(others)


def text_positions(value, place=(), is_data=False):
    if isinstance(value, str):
        yield place
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from text_positions(item, (*place, index), is_data)
    elif isinstance(value, dict):
        for key, member in value.items():
            is_binary = key == "data" and value.get("type") != "text"
            if is_data or not isinstance(member, str) or not (key in STRUCTURE or is_binary):
                yield from text_positions(member, (*place, key), is_data or key == "input")


def planted(request, place):
    holder = changed = copy.deepcopy(request)
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] += f" {SECRET}"
    return changed


async def test_recorded_exchanges_keep_their_meaning(start, provider):
    gateway = await start(NOBODY_HIDDEN)
    changed = []
    for row in recorded():
        sent, answer = json.dumps(row["request"]).encode(), row["response"].encode()
        provider.answer = Reply(answer, row["status"], row["content_type"])
        got = await gateway.post(sent, row["path"])
        meaning = accumulated if "event-stream" in row["content_type"] else bytes
        arrived = (got.status, provider.last.raw, provider.last.path)
        if arrived != (row["status"], sent, row["path"]):
            changed.append((row["id"], "request", gateway.audit()[-1]))
        elif meaning(got.body) != meaning(answer):
            changed.append((row["id"], "reply", gateway.audit()[-1]))
    assert changed == []


async def test_a_value_in_any_text_position_never_arrives(start, provider):
    gateway = await start(POLICY)
    provider.answer = messages.message("ok")
    count = 0
    for row in recorded():
        for place in text_positions(row["request"]):
            got = await gateway.post(planted(row["request"], place), row["path"])
            count += 1
            if b"a link holds" in got.body and not provider.seen:
                continue
            assert got.status == 200, (row["id"], place, got.body)
            assert SECRET not in provider.seen.pop().everything, (row["id"], place)
    assert count > 250
