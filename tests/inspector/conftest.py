import json

import pytest

from gateway.policy.load import presets
from tests.support import chat
from tests.support.inspector import INSPECTOR_KEY, RECORD


@pytest.fixture
async def inspected(start):
    return await start(presets()["refund"].read_text(), inspector_key=INSPECTOR_KEY)


@pytest.fixture
async def refund(inspected, provider):
    """A gateway that has restored one call and refused another."""

    def look_up(seen):
        arguments = {"email": seen.token("customer_email"), "token": seen.token("crm_token")}
        return chat.assistant(None, ("crm_lookup", arguments))

    def search(seen):
        return chat.assistant(None, ("web_search", {"query": seen.token("crm_token")}))

    tools = [chat.tool("crm_lookup", email={"type": "string"}, token={"type": "string"})]
    messages = [chat.user(f"Refund this order:\n{json.dumps(RECORD, indent=1)}")]
    provider.answer = chat.answering(look_up)
    messages.append(await inspected.chat(*messages, tools=tools))
    messages.append(chat.tool_result({"internalScore": "B-minus", "lastLogin": "203.0.113.24"}))
    provider.answer = chat.answering(search)
    refused = await inspected.post({"model": "m", "messages": messages, "tools": tools})
    assert refused.status == 422
    return inspected
