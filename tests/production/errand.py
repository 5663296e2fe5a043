"""One small job for an agent: a value goes out as a token, and comes back in a bound argument."""

import json

from tests.support import chat
from tests.support.chat import assistant, tool_result, user
from tests.support.provider import TOKEN

POLICY = """
classes:
  secret: {fields: [crmToken], mode: token}
tools:
  crm_lookup: {bindings: {token: secret}}
"""
STEM = "Zq7-planted"


def model(seen):
    """Calls the tool with the first token that it was shown."""
    calls = [("crm_lookup", {"token": token}) for token in seen.tokens[:1]]
    return chat.answering(assistant("Looking it up.", *calls), size=20)(seen)


def secret(number):
    return f"{STEM}-{number}-93KfLm"


def errand(number, stream=False):
    messages = [user("Look this up."), tool_result({"crmToken": secret(number)})]
    return {"model": "m", "stream": stream, "messages": messages}


def says(text, stream=False):
    return {"model": "m", "stream": stream, "messages": [user(text)]}


def code_of(reply):
    """Of the error that a reply is or ends in, if any."""
    is_stream = reply.content_type == "text/event-stream"
    last = chat.events(reply.body)[-1] if is_stream else json.loads(reply.body)
    return last.get("error", {}).get("code")


async def is_served(gateway, number=0):
    return secret(number).encode() in (await gateway.post(errand(number))).body


async def assert_whole(gateway):
    """No value has reached the provider, and every token that has can still be restored."""
    provider = gateway.provider
    assert STEM not in provider.everything
    provider.answer = model
    for token in set(TOKEN.findall(provider.everything)):
        assert STEM.encode() in (await gateway.post(says(token))).body


def metric(exposition, name):
    return sum(
        float(line.rpartition(" ")[2]) for line in exposition.splitlines() if line.startswith(name)
    )
