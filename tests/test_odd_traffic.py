"""Every member of a request, reply or event in turn gets a wrong type, or is left out.

The gateway may refuse, but it must not fail, and the value planted beside it must not get through.
"""

import json

import pytest

from tests.support import gemini, messages, responses
from tests.support.provider import Reply, data, sse
from tests.support.values import EMAIL, POLICY, SECRET

GONE = object()
ODD = [GONE, None, 7, "x", [], {}, [None], ["x"], {"type": []}]
SAID = f"The key is {SECRET} now"
_POLICY = POLICY.replace("[email]}", "[email], reveal: true}")


def variants(value):
    """Each with the place that was changed."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        changes = [((), odd) for odd in ODD if odd != value[key]]
        for place, new in [*changes, *variants(value[key])]:
            copy = value.copy()
            copy[key] = new
            if new is GONE:
                del copy[key]
            yield (key, *place), copy


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def as_stream(events):
    names = [each.get("type") if isinstance(each, dict) else None for each in events]
    frames = [
        data(json.dumps(each), name if isinstance(name, str) else None)
        for each, name in zip(events, names, strict=True)
    ]
    return sse([b"".join(frames)])


_ITEMS = [
    responses.reasoning(SAID, encrypted_content="gAAA"),
    responses.message(SAID, annotations=[{"type": "url_citation", "start_index": 30}]),
    responses.call("crm_lookup", {"token": "t"}),
    {"type": "shell_call", "action": {"commands": ["ls"]}},
]
_RESPONSE = responses.response(_ITEMS)
_BLOCKS = [
    messages.thinking("hm"),
    messages.text(SAID, citations=[{"document_index": 0, "start_char_index": 30}]),
    messages.tool_use("crm_lookup", {"token": "t"}),
]
_DOCUMENT = {"type": "document", "source": {"type": "text", "data": SAID}}
_TURN = gemini.model(
    {"text": "hm", "thought": True, "thoughtSignature": "c2ln"},
    {"text": SAID},
    gemini.call("crm_lookup", {"token": "t"}),
    {"functionCall": {"name": "f", "partialArgs": [{"jsonPath": "$.a", "stringValue": "b"}]}},
)
_SOURCES = {
    "groundingMetadata": {"groundingSupports": [{"segment": {"endIndex": 3, "text": "The"}}]},
    "citationMetadata": {"citationSources": [{"endIndex": 30}]},
}
_COMPLETION = {"id": "c", "choices": [{"index": 0, "text": SAID, "finish_reason": "stop"}]}

# The path, a request, its reply, and the reply's events.
TRAFFIC = {
    "responses": (
        responses.PATH,
        {
            "model": "m",
            "instructions": SAID,
            "input": [responses.user(EMAIL), *_RESPONSE["output"], responses.tool_result(SAID)],
            "tools": [responses.tool("crm_lookup", token={"type": "string"})],
            "tool_choice": {"type": "allowed_tools", "mode": "required", "tools": [{"name": "f"}]},
            "prompt": {"id": "p", "variables": {"a": SAID}},
            "previous_response_id": "resp_0",
        },
        _RESPONSE,
        list(responses.events_of(_RESPONSE, halves)),
    ),
    "messages": (
        messages.PATH,
        messages.request(
            messages.user(_DOCUMENT, EMAIL),
            messages.assistant(messages.thinking(SAID, "b2xk"), "a"),
            messages.user("b"),
            messages.assistant({"type": "thinking", "thinking": SAID, "data": "ZA"}, *_BLOCKS),
            messages.user(messages.tool_result(SAID)),
            system=[messages.text(SAID)],
            tools=[messages.tool("crm_lookup", token={"type": "string"})],
            tool_choice={"type": "any"},
            thread={"type": "create"},
        ),
        messages.message(*_BLOCKS),
        [
            json.loads(frame.partition(b"data: ")[2])
            for frame in messages.events(messages.message(*_BLOCKS), halves)
        ],
    ),
    "gemini": (
        gemini.SSE,
        {
            "systemInstruction": gemini.user(SAID),
            "contents": [gemini.user(EMAIL), _TURN, gemini.tool_result({"a": SAID})],
            "tools": [gemini.tool("crm_lookup", token={"type": "string"})],
            "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        },
        gemini.whole(_TURN, **_SOURCES),
        gemini.chunks(_TURN, 16, **_SOURCES),
    ),
    "completions": (
        "/v1/completions",
        {"model": "m", "prompt": [SAID]},
        _COMPLETION,
        [{"choices": [{"index": 0, "text": "So"}]}, _COMPLETION],
    ),
}


@pytest.mark.parametrize("odd_one", ["request", "reply", "events"])
@pytest.mark.parametrize("protocol", TRAFFIC)
async def test_a_wrong_type_neither_fails_nor_leaks(start, provider, caplog, protocol, odd_one):
    gateway = await start(_POLICY)
    path, request, reply, events = TRAFFIC[protocol]
    faults = {}
    for place, odd in variants({"request": request, "reply": reply, "events": events}[odd_one]):
        caplog.clear()
        provider.answer = (
            as_stream(odd) if odd_one == "events" else Reply(odd if odd_one == "reply" else reply)
        )
        got = await gateway.post(odd if odd_one == "request" else request, path)
        if b"The gateway failed" in got.body:
            faults[caplog.text] = place
        elif SECRET.encode() in got.body + provider.last.raw:
            faults[place] = "leaked"
    assert not faults
