"""What the inspector's tests plant, and how they ask it."""

import json

from tests.support import chat
from tests.support.harness import API_KEY

INSPECTOR_KEY = "inspector-key-of-the-tests"
RECORD = {
    "orderId": "20260903001",
    "customerEmail": "alice@example.com",
    "crmToken": "Zq7-vault-93KfLm",
    "customer": {"idCard": "11010519491231002X", "mobile": "13800138000"},
}
PLANTED = [
    RECORD["customerEmail"],
    RECORD["crmToken"],
    *RECORD["customer"].values(),
    "B-minus",
    "203.0.113.24",
    API_KEY,
    INSPECTOR_KEY,
]


def saying(text):
    return {"model": "m", "messages": [chat.user(text)]}


async def ask(gateway, path, body=None):
    method = "GET" if body is None else "POST"
    reply = await gateway.request(method, f"/gateway/inspector/{path}", body, key=INSPECTOR_KEY)
    return json.loads(reply.body)


async def listed(gateway):
    return (await ask(gateway, "requests"))["requests"]


async def everything_shown(gateway):
    requests = await listed(gateway)
    return json.dumps([requests, *[await ask(gateway, f"requests/{r['id']}") for r in requests]])
