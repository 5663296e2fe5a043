"""Compares the two sides of an exchange: did it work, what leaked, and how long did it take?"""

import re
from bisect import bisect_left
from itertools import accumulate

from benchmarks.exchange import Protocol, Timed
from benchmarks.load import Receipt
from benchmarks.provider import Visit


def fault(protocol: Protocol, visit: Visit, receipt: Receipt) -> str | None:
    """Why the client did not get its reply, if it did not."""
    body = receipt.body
    if receipt.status != 200:
        return f"status {receipt.status}: {body[:300].decode(errors='replace')}"
    if not visit.seen:
        return "the request never reached the provider"
    if any(value.encode() not in body for value in visit.exchange.expected):
        return "a reply came without its real value"
    if visit.events and b'"error":{' in body:
        return f"a stream ended in an error: {body[-300:].decode(errors='replace')}"
    is_verbatim = visit.events and not visit.exchange.expected
    if is_verbatim and _text(protocol, visit.events) != _text(protocol, receipt.pieces):
        return "a stream came with other text than was sent"
    return None


def leaked(visit: Visit) -> list[str]:
    """The planted values that reached the provider. A number inside a longer one is chance."""
    return [
        value
        for value in visit.exchange.planted
        if value.encode() in visit.seen
        and (not value.isdigit() or re.search(rb"(?<![\d.])%s\b" % value.encode(), visit.seen))
    ]


def delays(protocol: Protocol, visit: Visit, receipt: Receipt) -> list[float]:
    """Seconds to the whole reply; for a stream, from each event until the client has its text."""
    if not visit.events:
        return [receipt.pieces[-1][0] - receipt.sent_at]
    written, read = _timeline(protocol, visit.events), _timeline(protocol, receipt.pieces)
    read_so_far = list(accumulate(len(text) for _, text in read))
    written_so_far = accumulate(len(text) for _, text in written)
    return [
        read[bisect_left(read_so_far, length)][0] - at
        for (at, _), length in zip(written, written_so_far, strict=True)
    ]


def _text(protocol: Protocol, pieces: Timed) -> str:
    return "".join(text for _, text in _timeline(protocol, pieces))


def _timeline(protocol: Protocol, pieces: Timed) -> list[tuple[float, str]]:
    timeline, unfinished = [], b""
    for at, piece in pieces:
        *lines, unfinished = (unfinished + piece).split(b"\n")
        texts = (protocol.text_of(line[5:].strip()) for line in lines if line.startswith(b"data:"))
        timeline += [(at, text) for text in texts if text]
    return timeline
