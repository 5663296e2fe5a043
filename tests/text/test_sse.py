import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.errors import Refusal
from gateway.protocols.sse import EventReader, frame

LINES = st.lists(st.sampled_from(["", "{}", " x", "a: b", "张\u2028"]), min_size=1, max_size=3)
EVENTS = st.lists(
    st.tuples(LINES.map(lambda lines: "\n".join(lines).encode()), st.sampled_from([b"", b"ping"]))
)


@given(
    EVENTS,
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([b"", b"\n", b"\n\n"]),
    st.data(),
)
def test_any_cutting_gives_the_same_events(events, newline, gap, data):
    raw = b"".join(frame(*event) + gap for event in events).replace(b"\n", newline)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(raw)), max_size=30)))
    reader = EventReader(1000)
    pieces = [raw[start:end] for start, end in zip([0, *cuts], [*cuts, len(raw)], strict=True)]
    assert [(event.data, event.name) for piece in pieces for event in reader.feed(piece)] == events
    assert list(reader.end()) == []


def test_other_spellings():
    reader = EventReader(1000)
    first, comment = reader.feed(b"\xef\xbb\xbfid: 7\ndata:{}\n\n: hello\n\ndata: last")
    assert (first.id, first.data, comment.comment) == (b"7", b"{}", b"hello")
    assert [event.data for event in reader.end()] == [b"last"]


@pytest.mark.parametrize("size", [1, 5000])
def test_an_event_past_the_limit_is_refused(size):
    raw, reader = frame(b"x" * 2000), EventReader(1000)
    with pytest.raises(Refusal, match="event_bytes"):
        for start in range(0, len(raw), size):
            list(reader.feed(raw[start : start + size]))


PIECES = [b"event: a.b", b"data: ", b"data:", b"{}", b" ", b"\n", b"\r", b"\r\n", b"\n\n", b"id: 7"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map(b"".join), max_size=3), st.data())
def test_a_whole_event_reads_as_it_does_byte_by_byte(insides, data):
    def spelled(inside):
        name = data.draw(st.sampled_from([b"", b"event: a.b\n", b"event: a\r\n", b"event: a\r"]))
        return name + b"data: " + inside + data.draw(st.sampled_from([b"\n\n", b"\r\n\r\n"]))

    def events(pieces):
        reader = EventReader(1000)
        return [event for piece in pieces for event in reader.feed(piece)] + list(reader.end())

    chunks = list(map(spelled, insides))
    assert events(chunks) == events(bytes([code]) for code in b"".join(chunks))
