"""The gateway's own reading and writing of AWS's event stream, against botocore's reading."""

import struct
from zlib import crc32

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from gateway.errors import Refusal
from gateway.protocols.bedrock.frames import Failure, FrameReader, event_frame, exception_frame
from tests.support import bedrock

OF_EACH_TYPE = [b"\0", b"\1", b"\2a", b"\3ab", b"\4abcd", b"\5" + b"a" * 8, b"\6\0\2ab", "é", b"\10" + b"a" * 8, b"\11" + b"a" * 16]  # fmt: skip
NAMES = st.text("abcXYZ", min_size=1, max_size=20)
EVENTS = st.lists(st.tuples(NAMES, st.binary(max_size=60)), min_size=1, max_size=5)


def read(raw, size=1 << 20, most=1 << 20):
    reader = FrameReader(most)
    pieces = (raw[at : at + size] for at in range(0, len(raw), size))
    return [event for piece in pieces for event in reader.feed(piece)] + list(reader.end())


def as_botocore_reads(raw):
    buffer = EventStreamBuffer()
    buffer.add_data(raw)
    return [(message.headers, message.payload) for message in buffer]


@given(EVENTS, st.lists(st.sampled_from(OF_EACH_TYPE), max_size=4), st.integers(1, 200))
def test_any_cut_and_any_headers_give_what_botocore_reads(events, others, size):
    headers = {f"h{n}": value for n, value in enumerate(others)} | {":message-type": "event"}
    raw = b"".join(bedrock.frame(headers | {":event-type": name}, data) for name, data in events)
    theirs = [(head[":event-type"], data) for head, data in as_botocore_reads(raw)]
    assert [(event.name.decode(), event.data) for event in read(raw, size)] == theirs == events


@given(NAMES, st.binary(max_size=60))
def test_botocore_reads_what_is_written(name, payload):
    for kind, write in (("event", event_frame), ("exception", exception_frame)):
        ((headers, data),) = as_botocore_reads(write(name, payload))
        assert (headers[":message-type"], headers[f":{kind}-type"], data) == (kind, name, payload)


def test_every_changed_byte_and_every_early_end_is_refused():
    raw = bedrock.event("messageStart", role="assistant")
    for at in range(len(raw)):
        for damaged in (raw[:at] + bytes([raw[at] ^ 16]) + raw[at + 1 :], raw + raw[: at or 1]):
            with pytest.raises(Refusal, match="upstream"):
                read(damaged)


@given(st.binary(max_size=40) | st.lists(st.integers(0, 10)).map(bytes), st.integers(0, 60))
def test_any_headers_under_right_checksums_are_refused_in_words(inside, header_size):
    whole = struct.pack(">II", len(inside) + 16, header_size)
    whole += struct.pack(">I", crc32(whole)) + inside
    with pytest.raises(Refusal):
        read(whole + struct.pack(">I", crc32(whole)))


def test_a_frame_past_the_limit_is_refused_before_it_arrives():
    with pytest.raises(Refusal, match="event_bytes"):
        read(event_frame("chunk", b"x" * 2000)[:12], most=1000)


def test_an_error_in_headers_is_a_failure():
    headers = {":message-type": "error", ":error-code": "Odd", ":error-message": "Words"}
    assert read(bedrock.frame(headers, b"")) == [Failure(b'{"message":"Odd: Words"}')]
