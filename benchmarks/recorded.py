"""Replays recorded agent conversations with new values, and answers as the recorded model did."""

import re
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

import orjson

from benchmarks import chat, samples
from benchmarks.chat import Message
from benchmarks.exchange import Conversation, Encode, Exchange, tickets

_FIELDS = {
    "first_name": samples.name,
    "last_name": samples.name,
    "address1": samples.street,
    "zip": samples.zip_code,
}
_FIELD = re.compile(rf'"({"|".join(_FIELDS)})": ?"([^"\\]+)"')
_EMAIL = re.compile(r"(?<![\w.*])\w[\w.]*@example\.com")
_PHONE = re.compile(r"\b\d{3}-\d{3}-\d{4}\b")
_USER_ID = re.compile(r"\b(?!gift_|credit_)[a-z]+_[a-z]+_\d{4}\b")
_STAND_IN = re.compile(r"(\[\[p:\w+:\w+\]\]|«\w+»|<[A-Z_]+_\d\w*>)")
"""The gateway's tokens, then those of the two peers."""


def replay(row: dict[str, Any], random: Random, encode: Encode) -> Conversation:
    """One exchange for each time that the model spoke, after its opening greeting."""
    messages = _with_new_values(row["messages"], random)
    conversation = []
    planted: dict[str, None] = {}
    for turn, message in enumerate(messages):
        history = messages[:turn]
        if message["role"] == "assistant" and history[-1]["role"] != "system":
            ticket = next(tickets)
            body = encode(chat.request(ticket, history, tools=row["tools"]))
            answer = partial(_answer, ticket, message, history, tuple(planted))
            conversation.append(Exchange(ticket, body, answer, tuple(planted), _bound(message)))
        planted.update(dict.fromkeys(_sensitive(message)))
    return conversation


def _texts(message: Message) -> list[str]:
    calls = message.get("tool_calls") or []
    return [message.get("content") or "", *(call["function"]["arguments"] for call in calls)]


def _sensitive(message: Message) -> Iterator[str]:
    """A name or a street counts from the message that has it in a declared field."""
    for text in _texts(message):
        yield from (value for _, value in _FIELD.findall(text))
        yield from _EMAIL.findall(text) + _PHONE.findall(text)


def _bound(message: Message) -> tuple[str, ...]:
    """What the message's calls must get for real. A hand-off keeps its tokens."""
    calls = message.get("tool_calls") or []
    run = [call for call in calls if not call["function"]["name"].startswith("transfer_to_")]
    return tuple(_sensitive({"tool_calls": run}))


def _with_new_values(messages: list[Message], random: Random) -> list[Message]:
    text = "\n".join(text for message in messages[1:] for text in _texts(message))
    new = {value: _FIELDS[field](random) for field, value in _FIELD.findall(text)}
    for pattern, make in (_EMAIL, samples.email), (_PHONE, samples.phone):
        new |= {value: make(random) for value in pattern.findall(text)}
    new |= {value: samples.user_id(random) for value in _USER_ID.findall(text)}
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    new |= {call["id"]: samples.call_id(random) for call in calls}
    # The system prompt is the same for every customer.
    return [messages[0], *_swap(messages[1:], new)]


def _swap(data: Any, new: dict[str, str]) -> Any:
    if not new:
        return data
    either = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<=\\n)|(?<!\w))(?:{either})(?!\w)")
    return orjson.loads(pattern.sub(lambda found: new[found[0]], orjson.dumps(data).decode()))


def _answer(
    ticket: int, message: Message, history: list[Message], planted: tuple[str, ...], body: bytes
) -> bytes:
    """The recorded message, with each value written as the provider was shown it."""
    reply = orjson.dumps(message).decode()
    said = [value for value in planted if value in reply]
    shown: dict[str, str] = {}
    received = orjson.loads(body)["messages"] if said else []
    # From the end, because a proxy may put a message of its own in front.
    for sent, seen in zip(reversed(history), reversed(received), strict=False):
        for original, masked in zip(_texts(sent), _texts(seen), strict=False):
            if any(value in original for value in said if value not in shown):
                shown |= _stand_ins(original, masked, planted)
    stand_ins = {value: shown[value] for value in said if value in shown}
    return chat.completion(ticket, _swap(message, stand_ins))


def _stand_ins(original: str, masked: str, planted: tuple[str, ...]) -> dict[str, str]:
    """Value to stand-in, by lining up the text that the two have in common."""
    first, *rest = _STAND_IN.split(masked)
    found, start = {}, len(first)
    for stand_in, after in zip(rest[::2], rest[1::2], strict=True):
        # What follows a value may also occur inside it, as a full stop does in an address.
        least = max((len(one) for one in planted if original.startswith(one, start)), default=1)
        end = original.find(after, start + least) if after else len(original)
        if end < 0:
            break
        found[original[start:end]] = stand_in
        start = end + len(after)
    return found
