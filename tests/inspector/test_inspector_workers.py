import json
import re

from tests.support import chat
from tests.support.inspector import RECORD
from tests.support.process import eventually, serve  # noqa: F401


async def test_every_worker_shows_the_requests_of_all(serve):  # noqa: F811
    policy = "classes: {crm_token: {fields: [crmToken], mode: token}}"
    gateway = await serve(policy, "--inspect", "--workers", "2")
    key = (await eventually(lambda: re.search(r"/gateway/inspector#(\S+)", gateway.output)))[1]

    async def say(text):
        reply = await gateway.post({"messages": [chat.user(text)]}, "/s/run/v1/chat/completions")
        assert reply.status == 200

    async def ask(path):
        reply = await gateway.request("GET", f"/gateway/inspector/{path}", key=key)
        assert reply.status == 200, reply.body
        return reply.body.decode()

    async def all_show(text):
        return all([text in await ask(f"requests/{each}") for each in ids])

    for count in range(1, 150):
        await say(f"not yet declared: {RECORD['crmToken']}")
        requests = json.loads(await ask("requests"))["requests"]
        ids = [request["id"] for request in requests]
        assert len(ids) == count
        if len(workers := {request["worker"] for request in requests}) == 2:
            break
    assert len(workers) == 2
    await say(json.dumps(RECORD))
    assert await all_show("[crm_token, sent as it was]")
    for text, count in (("declared", len(ids)), (RECORD["crmToken"], 0), (ids[0], 1)):
        found = await gateway.post({"text": text}, "/gateway/inspector/requests", key=key)
        assert len(json.loads(found.body)["requests"]) == count
    await gateway.request("DELETE", "/gateway/sessions/run")
    await eventually(lambda: all_show("has been erased"))
    assert not any(key.encode() in path.read_bytes() for path in gateway.data_dir.iterdir())
