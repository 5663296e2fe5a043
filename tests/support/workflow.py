"""Talking to the session API, and making the mock model call a tool."""

import json

from tests.support import chat
from tests.support.harness import API_KEY


async def api(gateway, method, route, body=None, session="run", **options):
    """The status and the parsed answer."""
    reply = await gateway.request(method, f"/gateway/sessions/{session}{route}", body, **options)
    return reply.status, json.loads(reply.body) if reply.body else None


async def register(gateway, cls, value, **options):
    status, answer = await api(
        gateway, "POST", "/values", {"class": cls, "value": value}, **options
    )
    assert status == 200, answer
    return answer["stand_in"]


async def put(gateway, state, node=None, **options):
    route = f"/state?node={node}" if node else "/state"
    status, view = await api(gateway, "PUT", route, state, **options)
    assert status == 200, view
    return view


async def converse(gateway, *messages, session="run", node=None, key=API_KEY, **body):
    return await gateway.post(
        {"model": "m", "messages": messages or [chat.user("go")], **body},
        f"/s/{session}/v1/chat/completions",
        headers={"x-gateway-node": node} if node else {},
        key=key,
    )


async def call(gateway, tool, arguments, **options):
    """The arguments as the tool gets them, or as a string the refusal's message."""
    gateway.provider.answer = chat.answering(chat.assistant(None, (tool, arguments)))
    reply = await converse(gateway, **options)
    last = chat.events(reply.body) if options.get("stream") else [json.loads(reply.body)]
    if error := last[-1].get("error"):
        assert error["code"] == "tool_call_refused", error
        assert b"tool_calls" not in reply.body
        return error["message"]
    turns = (c.get("message") or c["delta"] for event in last for c in event["choices"])
    (calls,) = filter(None, (turn.get("tool_calls") for turn in turns))
    return json.loads(calls[0]["function"]["arguments"])
