"""A three-node refund workflow whose model never sees the customer's address or the CRM token.

python examples/refund_workflow_model.py &       # or any provider, with OPENAI_API_KEY set
gateway serve --policy examples/refund_workflow.yaml --upstream http://127.0.0.1:8788/v1 &
python examples/refund_workflow.py --pause-after extractor
python examples/refund_workflow.py               # resumes, also after the gateway restarts
"""

import argparse
import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openai import OpenAI

from gateway.client import DEFAULT_URL, Session

REQUEST = {
    "orderId": "20260903001",
    "message": "I was charged twice. Please refund one order and write to alice@example.com.",
    "customerEmail": "alice@example.com",
    "crmToken": "made-up-crm-pass-0042",
}
INSTRUCTIONS = {
    "extractor": "Read the refund request. Answer in JSON with `summary`, one sentence that names"
    " the order and holds no contact details, and `reason`.",
    "crm-agent": "Look the customer up with crm_lookup. Answer in JSON with `summary`: the summary"
    " so far, and whether the customer is eligible for a refund.",
    "reviewer": "Decide on the refund. Answer in JSON with `decision`: approve or reject.",
}
CRM_TOOL = {
    "type": "function",
    "function": {
        "name": "crm_lookup",
        "description": "Whether a customer may have a refund.",
        "parameters": {
            "type": "object",
            "properties": {"email": {"type": "string"}, "token": {"type": "string"}},
            "required": ["email", "token"],
        },
    },
}
MOST_TURNS = 4


def crm_lookup(email: str, token: str) -> dict[str, Any]:
    """Like many a real API, it answers with more than was asked, and echoes what it was sent."""
    if (email, token) != (REQUEST["customerEmail"], REQUEST["crmToken"]):
        return {"status": "unauthorized"}
    print("  the CRM got the real address and token")
    return {"status": "active", "refundEligible": True, "name": "Alice Moreau", "auth": token}


def run_node(node: str, session: Session, complete: Callable[..., Any]) -> Any:
    view = json.dumps(session.state(node))
    print(f"{node} sees {view}")
    messages = [
        {"role": "system", "content": INSTRUCTIONS[node]},
        {"role": "user", "content": view},
    ]
    tools = {"tools": [CRM_TOOL]} if node == "crm-agent" else {}
    for _ in range(MOST_TURNS):
        reply = complete(messages=messages, extra_headers=session.headers(node), **tools)
        message = reply.choices[0].message
        if not message.tool_calls:
            return json.loads(message.content)
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = json.dumps(crm_lookup(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise SystemExit(f"{node} did not finish in {MOST_TURNS} turns.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run or resume the refund workflow.")
    parser.add_argument("--gateway", default=DEFAULT_URL)
    parser.add_argument("--model", default="gpt-4.1-mini")
    parser.add_argument("--checkpoint", type=Path, default=Path("refund-checkpoint.json"))
    parser.add_argument("--pause-after", choices=INSTRUCTIONS)
    options = parser.parse_args()

    # The checkpoint holds the session's id and visible views. Raw state stays in the vault.
    file = options.checkpoint
    saved = json.loads(file.read_text()) if file.exists() else {"id": uuid.uuid4().hex, "done": {}}
    key = os.environ.get("OPENAI_API_KEY", "no-key-needed")
    session = Session(saved["id"], url=options.gateway, api_key=key)
    chat = OpenAI(base_url=session.base_url, api_key=key).chat.completions

    def complete(**request: Any) -> Any:
        return chat.create(model=options.model, response_format={"type": "json_object"}, **request)

    if not saved["done"]:
        session.put_state(REQUEST)
    for node in INSTRUCTIONS:
        if node not in saved["done"]:
            saved["done"][node] = session.put_state(run_node(node, session, complete), node)
            file.write_text(json.dumps(saved))
        if node == options.pause_after:
            print(f"Paused. Run again to resume from {file}.")
            return
    print(f"Result: {json.dumps(saved['done']['reviewer'])}")
    file.unlink()
    session.erase()


if __name__ == "__main__":
    main()
