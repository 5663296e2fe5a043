"""What a workload is made of. The provider, the load and the checks know nothing more about it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import orjson

Encode = Callable[[Any], bytes]
ENCODINGS: dict[str, Encode] = {
    "compact": orjson.dumps,
    "spaced": lambda body: json.dumps(body).encode(),
}

tickets = count(1_000_000)
"""A request carries its ticket, by which the provider finds its answer behind any proxy."""


@dataclass(frozen=True)
class Protocol:
    path: str
    headers: Mapping[str, str]
    ticket_of: Callable[[bytes], int]
    text_of: Callable[[bytes], str]
    """The text that one stream event adds to the reply."""


@dataclass(frozen=True)
class Stream:
    events: list[bytes]
    seconds_apart: float


@dataclass(frozen=True)
class Exchange:
    ticket: int
    body: bytes
    answer: Callable[[bytes], bytes | Stream]
    """The provider's reply, given the body that reached it."""
    planted: tuple[str, ...] = ()
    """Values that the provider must not see."""
    expected: tuple[str, ...] = ()
    """Values that the client must find in the reply."""


def always(reply: bytes | Stream) -> Callable[[bytes], bytes | Stream]:
    return lambda _: reply


Conversation = list[Exchange]
"""Sent in order, each after the reply to the one before."""

Timed = list[tuple[float, bytes]]
"""Pieces of a reply, each with the moment at which it was written or read."""
