"""What must hold for any bytes, for each parser of ours. `run.py` looks for bytes that break it."""

import json

from gateway.finding.fields import FieldFinder
from gateway.protocols.sse import EventReader, frame
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Number, TooDeep, dump, parse

FINDER = FieldFinder({"email": "a", "user.id": "b", "姓名": "c", "keys.*": "d"})


def sse(data):
    """The first byte says where to cut. Cutting changes nothing, and framing can be read back."""
    size, stream = (data[0] % 16 + 1 if data else 1), data[1:]
    events = _events([stream])
    assert _events(stream[at : at + size] for at in range(0, len(stream), size)) == events
    for event in events:
        if event.data is not None:
            [again] = _events([frame(event.data, event.name)])
            assert (again.data, again.name) == (event.data, event.name)


def _events(chunks):
    reader = EventReader(1 << 20)
    return [event for chunk in chunks for event in reader.feed(chunk)] + list(reader.end())


def fields(data):
    """Values lie in the text, in order and apart, and JSON stays JSON when they are replaced."""
    text = data.decode(errors="ignore")
    pieces, done = [], 0
    for found in FINDER.find(text):
        assert done <= found.start < found.end <= len(text)
        pieces += [text[done : found.start], f"{found.quote}[hidden]{found.quote}"]
        done = found.end
    if text.startswith(("{", "[")) and _is_json(text):
        assert _is_json("".join(pieces) + text[done:])


def _is_json(text):
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def exact_json(data):
    """We read what the standard library reads, and an edit changes just what was edited."""
    try:
        document = Document(data[1:])
    except BadJson:
        return
    if data.count(b"[") + data.count(b"{") > 100:
        return
    text = data[1:].decode("utf-8", "surrogatepass")
    expected = json.loads(
        text, parse_float=Number, parse_constant=Number, object_pairs_hook=_unique
    )
    assert dump(document.value) == dump(expected)
    assert document.write(document.value) == data[1:]
    edited = _edited(document.value, data[0])
    try:
        assert dump(parse(document.write(edited))) == dump(parse(dump(edited)))
    except TooDeep:
        return


def _unique(pairs):
    assert len(dict(pairs)) == len(pairs), "a repeated key went unnoticed"
    return dict(pairs)


def _edited(value, choice):
    """Each bit of `choice` turns on one kind of edit."""
    if isinstance(value, dict):
        members = list(value.items())[choice >> 2 & 1 :]
        suffix = "é" if choice & 2 else ""
        edited = {key + suffix: _edited(item, choice) for key, item in members}
        return edited | ({"new": 1} if choice & 8 else {})
    if isinstance(value, list):
        items = [_edited(item, choice) for item in value[choice >> 4 & 1 :]]
        return ["new", *items] if choice & 32 else items
    if isinstance(value, str):
        return value + '"\n/é' if choice & 1 else value
    return "[hidden]" if choice & 64 else value


SEEDS = {
    sse: [
        b'\3event: a\r\ndata: {"a":1}\r\nid: 7\r\n\r\n: ping\n\ndata: a\ndata: b\r\rdata: [DONE]'
    ],
    fields: [
        text.encode()
        for text in (
            '{"user": {"id": 12345, "email": ["a@b.c", null]}, "keys": {"k": true}}',
            '["{\\"email\\": \\"a\\\\u0041\\"}", "email: x", "<email>y</email>"]',
            "User(id=7, email='a@b.c') {'user': {'id': (1, 2)}}",
            "user:\n  id: 5\n  email: |\n    text\n姓名：张三\n[user]\nid = 4\n",
            '<user id="1"><email><![CDATA[a]]></email></user> ?email=a%40b&x=1',
            'name,email\r\n"a, b","c""d"\r\n\n| email | x |\n|---|---|\n| a | b |\n',
        )
    ],
    exact_json: [
        bytes([choice]) + rb' {"a": [1.10, 1e3, "\u00e9\/\ud83d\ude00", {}], "b\"": {"c": null}} '
        for choice in (1, 6, 41, 80, 127)
    ]
    + [rb'A["\ud800",NaN,123456789012345678901234567890,"\u0022",true,-0]'],
}
