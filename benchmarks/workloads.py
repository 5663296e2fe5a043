"""The workloads. To add one, write a generator of conversations and list it in WORKLOADS."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

import orjson

from benchmarks import chat, recorded, samples
from benchmarks.exchange import Conversation, Encode, Exchange, Protocol, Stream, always, tickets

POLICY = Path(__file__).with_name("policy.yaml")
SHARED = Path(__file__).resolve().parents[2] / "shared"
RECORDINGS = SHARED / "data" / "agent-conversations.jsonl"
_MANUAL = "\n".join(topics.values())
_CUSTOMER = ("first_name", "last_name", "email", "address1", "zip")
_SYSTEM = {"role": "system", "content": "You are the support assistant of an online shop."}


@dataclass(frozen=True)
class Source:
    random: Random
    encode: Encode
    recordings: Path


@dataclass(frozen=True)
class Workload:
    conversations: Callable[[Source], Iterator[Conversation]]
    per_round: int
    at_a_time: int
    paced: bool = False
    """The provider sets the pace, so latency can be timed under the full load."""
    protocol: Protocol = chat.CHAT
    policy: Path = POLICY


def small(source: Source) -> Iterator[Conversation]:
    """1 KB, with a new email address and phone number."""
    while True:
        yield [_chat(source, *short_messages(source.random))]


def agent(source: Source) -> Iterator[Conversation]:
    """Recorded conversations, turn by turn with their tools, each replay with new values."""
    rows = [orjson.loads(line) for line in source.recordings.read_bytes().splitlines()]
    source.random.shuffle(rows)
    for row in cycle(rows):
        yield recorded.replay(row, source.random, source.encode)


def large(source: Source) -> Iterator[Conversation]:
    """400 KB of Python's manual in 100 new messages, each with a new email address."""
    random = source.random
    while True:
        addresses = tuple(samples.email(random) for _ in range(100))
        messages = [
            {"role": role, "content": _in_the_manual(random, f"Write to {address} about it.", 4000)}
            for address, role in zip(addresses, cycle(("assistant", "user")))
        ]
        yield [_chat(source, messages, addresses)]


def records(source: Source) -> Iterator[Conversation]:
    """A tool result of 1,000 new customers as JSON, with five values each."""
    random = source.random
    makers = samples.name, samples.name, samples.email, samples.street, samples.zip_code
    while True:
        people = [
            dict(zip(_CUSTOMER, (make(random) for make in makers), strict=True))
            for _ in range(1000)
        ]
        planted = tuple(person["email"] for person in people[::50])
        yield [tool_result(json.dumps(people), planted, source.encode)]


def stream(source: Source) -> Iterator[Conversation]:
    """A small request, answered with 100 words, one every 20 ms."""
    while True:
        request = short_messages(source.random)
        yield [_streamed(source, *request, samples.prose(source.random, 1000).split()[:100])]


def recorded_stream(source: Source) -> Iterator[Conversation]:
    """The same, with the words of the recorded model."""
    rows = map(orjson.loads, source.recordings.read_bytes().splitlines())
    said = (m for row in rows for m in row["messages"] if m["role"] == "assistant")
    words = [word for message in said for word in (message.get("content") or "").split(" ") if word]
    while True:
        start = source.random.randrange(len(words) - 100)
        yield [_streamed(source, *short_messages(source.random), words[start : start + 100])]


def short_messages(random: Random) -> tuple[list[chat.Message], tuple[str, ...]]:
    email, phone = samples.email(random), samples.phone(random)
    text = _around(random, f"Write to {email} or call {phone} about it.", 800)
    return [_SYSTEM, {"role": "user", "content": text}], (email, phone)


def tool_result(
    text: str, planted: tuple[str, ...] = (), encode: Encode = orjson.dumps, **options: bool
) -> Exchange:
    """The call's id is new, so no proxy has seen the message, even if it has seen the text."""
    ticket = next(tickets)
    call_id = f"call_{ticket:x}"
    result = {"role": "tool", "tool_call_id": call_id, "content": text}
    body = encode(chat.request(ticket, [chat.call(call_id, "read", "{}"), result], **options))
    reply = chat.completion(ticket, {"role": "assistant", "content": "Noted."})
    return Exchange(ticket, body, always(reply), planted)


def _around(random: Random, middle: str, size: int) -> str:
    return f"{samples.prose(random, size // 2)} {middle} {samples.prose(random, size // 2)}"


def _in_the_manual(random: Random, middle: str, size: int) -> str:
    start = random.randrange(len(_MANUAL) - size)
    before, _, after = _MANUAL[start : start + size].partition(". ")
    return f"{before}. {middle} {after}"


def _chat(source: Source, messages: list[chat.Message], planted: tuple[str, ...]) -> Exchange:
    ticket = next(tickets)
    text = samples.prose(source.random, 200)
    reply = chat.completion(ticket, {"role": "assistant", "content": text})
    return Exchange(ticket, source.encode(chat.request(ticket, messages)), always(reply), planted)


def _streamed(
    source: Source, messages: list[chat.Message], planted: tuple[str, ...], words: list[str]
) -> Exchange:
    ticket = next(tickets)
    first, *rest = words
    reply = Stream(chat.events(ticket, [first, *(f" {word}" for word in rest)]), 0.02)
    body = source.encode(chat.request(ticket, messages, stream=True))
    return Exchange(ticket, body, always(reply), planted)


WORKLOADS = {
    "small": Workload(small, per_round=2000, at_a_time=8),
    "agent": Workload(agent, per_round=40, at_a_time=8),
    "large": Workload(large, per_round=30, at_a_time=1),
    "records": Workload(records, per_round=10, at_a_time=1),
    "stream": Workload(stream, per_round=20, at_a_time=20, paced=True),
}
