"""What a protocol must say for Chat's requests and replies to be rewritten in it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import orjson

from benchmarks import chat
from benchmarks.chat import Message
from benchmarks.exchange import Conversation, Encode, Exchange, Protocol, Stream
from benchmarks.workloads import Source, Workload

Body = dict[str, Any]

_TICKET = re.compile(rb'"(?:seed|max_tokens|max_output_tokens|dimensions)": ?(\d+)')


@dataclass(frozen=True)
class Dialect:
    protocol: Protocol
    request: Callable[[Body], Body]
    """From Chat's request."""
    reply: Callable[[Body, Message], Body]
    """From the request as the provider got it, and Chat's answer."""
    events: Callable[[Body, list[str]], list[bytes]] | None = None
    history: Callable[[Body], list[Message]] | None = None
    """Back to Chat's messages, as far as a recorded model needs them to find the stand-ins."""
    stream_path: str = ""
    encode: Encode = orjson.dumps
    numbered: Callable[[int], Body] = lambda ticket: {"seed": ticket}
    """The ticket rides in a numeric parameter of the protocol's own, as it does in Chat."""


def translated(workload: Workload, dialect: Dialect) -> Workload:
    def conversations(source: Source) -> Iterator[Conversation]:
        for conversation in workload.conversations(source):
            yield [_exchange(dialect, each) for each in conversation]

    path = (workload.paced and dialect.stream_path) or dialect.protocol.path
    protocol = replace(dialect.protocol, path=path)
    return replace(workload, conversations=conversations, protocol=protocol)


def ticket_of(body: bytes) -> int:
    """It comes last, but for the notice that the gateway may add."""
    return int(_TICKET.findall(body, max(len(body) - 4096, 0))[-1])


def system_of(body: Body) -> str:
    return "".join(m["content"] for m in body["messages"] if m["role"] == "system")


def turns_of(body: Body) -> list[Message]:
    return [message for message in body["messages"] if message["role"] != "system"]


def functions_of(body: Body) -> list[Body]:
    return [tool["function"] for tool in body.get("tools", ())]


def calls_of(message: Message) -> list[Body]:
    return [{"id": call["id"], **call["function"]} for call in message.get("tool_calls") or ()]


def said(text: str, arguments: list[str]) -> Message:
    return {"content": text, "tool_calls": [{"function": {"arguments": a}} for a in arguments]}


def unless_empty(**members: Any) -> Body:
    """An SDK leaves out what it was not given."""
    return {name: value for name, value in members.items() if value}


def named_event(kind: str, **members: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), orjson.dumps({"type": kind, **members}))


def _exchange(dialect: Dialect, given: Exchange) -> Exchange:
    request = dialect.request(orjson.loads(given.body)) | {"model": chat.MODEL}
    request |= dialect.numbered(given.ticket)
    return replace(given, body=dialect.encode(request), answer=partial(_answer, dialect, given))


def _answer(dialect: Dialect, given: Exchange, raw: bytes) -> bytes | Stream:
    seen = orjson.loads(raw)
    history = dialect.history(seen) if dialect.history else []
    answer = given.answer(orjson.dumps({"messages": history}))
    if isinstance(answer, bytes):
        return orjson.dumps(dialect.reply(seen, orjson.loads(answer)["choices"][0]["message"]))
    assert dialect.events, "this protocol has no streams"
    words = [chat.CHAT.text_of(event[6:].strip()) for event in answer.events[1:-1]]
    return Stream(dialect.events(seen, words), answer.seconds_apart)
