"""A scripted model on 127.0.0.1:8788, so that refund_workflow.py runs without a provider's key."""

import json
from typing import Any

from aiohttp import web


def completion(request: dict[str, Any]) -> dict[str, Any]:
    message = {"role": "assistant", "content": None} | _turn(request)
    finish = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"id": "scripted", "object": "chat.completion", "created": 0, "choices": [choice]}


def _turn(request: dict[str, Any]) -> dict[str, Any]:
    _, prompt, *later = request["messages"]
    state = json.loads(prompt["content"])
    summary = state["global"].get("summary")
    if not summary:
        order = state["input"]["orderId"]
        return _answer(summary=f"Refund asked for order {order}.", reason="charged twice")
    if "tools" not in request:
        return _answer(decision="approve" if "is eligible" in summary else "reject")
    if later:
        eligible = json.loads(later[-1]["content"]).get("refundEligible")
        return _answer(summary=f"{summary} The customer is {'' if eligible else 'not '}eligible.")
    arguments = json.dumps({"email": state["input"]["customerEmail"]})
    function = {"name": "crm_lookup", "arguments": arguments}
    return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


def _answer(**members: str) -> dict[str, Any]:
    return {"content": json.dumps(members)}


async def _handle(request: web.Request) -> web.Response:
    return web.json_response(completion(await request.json()))


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _handle)
    web.run_app(app, host="127.0.0.1", port=8788)
