"""How long hold-back keeps ordinary text. Nothing is timed, so every run gives the same figures."""

import re
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterator
from itertools import accumulate
from random import Random

import orjson

from benchmarks import texts
from benchmarks.compare import Bench, heading, row
from benchmarks.workloads import POLICY, RECORDINGS
from gateway.authoring.sandbox import Sandbox
from gateway.engine.rules import Guard
from gateway.inbound.channel import Channel
from gateway.policy.load import load_policy

# As tokenizers cut: a word with the space before it, three digits, two Chinese characters.
_PIECE = re.compile(r" ?[A-Za-z]{1,8}|[0-9]{1,3}| ?[^\w\s]{1,2}|\s+|_|[^\W_A-Za-z0-9]{1,2}")


async def holdback(_: Bench) -> AsyncIterator[str]:
    """For each event of a reply, how many more arrive before all its text is released.

    English: the recorded model's messages, as it would write them, in a session that knows that
    conversation's values. Chinese: two articles, in one that knows 1,000 values.
    """
    yield heading("Replies", "Events", "Median", "90th", "99th", "Longest")
    guard = Guard(load_policy(str(POLICY)))
    english = list(_english(guard))
    for name, found in (
        ("English", [delay for _, reply in english for delay in reply]),
        (
            "English without tokens",
            [d for has_token, reply in english if not has_token for d in reply],
        ),
        ("Chinese", list(_chinese(guard))),
    ):
        ranked = sorted(found)
        marks = (ranked[int(share * (len(ranked) - 1))] for share in (0.5, 0.9, 0.99, 1))
        yield row(name, f"{len(ranked):,}", *map(str, marks))


def delays(channel: Channel, text: str) -> list[int]:
    """What is still held at the end leaves with the event that closes the stream."""
    pieces = _PIECE.findall(text)
    released = []
    for piece in pieces:
        channel.feed(piece)
        released.append(len(channel.written))
    ends = accumulate(map(len, pieces))
    return [bisect_left(released, end) - number for number, end in enumerate(ends)]


def _english(guard: Guard) -> Iterator[tuple[bool, list[int]]]:
    for line in RECORDINGS.read_bytes().splitlines():
        sandbox = Sandbox(guard)
        for message in orjson.loads(line)["messages"]:
            shown = sandbox.text(message.get("content") or "")
            if message["role"] == "assistant":
                yield (
                    "[[p:" in shown,
                    delays(
                        Channel(sandbox.context, reveals=sandbox.context.scanner.revealed_classes),
                        shown,
                    ),
                )


def _chinese(guard: Guard) -> Iterator[int]:
    sandbox = Sandbox(guard)
    sandbox.text(texts.customers(Random(1)))
    for article in texts.articles():
        yield from delays(
            Channel(sandbox.context, reveals=sandbox.context.scanner.revealed_classes), article
        )
