"""What a stream counts against `limits.held_bytes`."""

import pytest

from gateway.errors import Refusal
from gateway.inbound.reply import ReplyGuard
from gateway.protocols.base import Request
from gateway.protocols.gemini import GEMINI
from gateway.protocols.gemini.stream import GeminiStream
from gateway.protocols.sse import frame
from gateway.text.exact_json import dump
from tests.support.guarding import Guarded

WORDS = [{"text": "and "}] * 200


def streamed(parts):
    guarded = Guarded("limits: {held_bytes: 2000}")
    guarded.shown("Hello")
    stream = GeminiStream(GEMINI, ReplyGuard(guarded.context), Request("POST", "", [], {}))
    chunks = ({"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts)
    return b"".join(piece for chunk in chunks for piece in stream.feed(frame(dump(chunk))))


def test_flowing_text_counts_without_its_wrapping():
    assert streamed(WORDS).count(b"and ") == len(WORDS)


@pytest.mark.parametrize(
    "parts", [WORDS * 3, [{"functionCall": {"name": "f", "args": {}}}, *WORDS]]
)
def test_too_much_text_or_too_many_chunks_behind_a_call_are_refused(parts):
    with pytest.raises(Refusal, match="held_bytes"):
        streamed(parts)
