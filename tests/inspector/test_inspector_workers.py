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
        ids = [request["id"] for request in json.loads(await ask("requests"))["requests"]]
        assert len(ids) == count
        if len(workers := {each.partition("-")[0] for each in ids}) == 2:
            break
    assert len(workers) == 2
    await say(json.dumps(RECORD))
    assert await all_show("[crm_token, sent as it was]")
    await gateway.request("DELETE", "/gateway/sessions/run")
    await eventually(lambda: all_show("has been erased"))
    assert not any(key.encode() in path.read_bytes() for path in gateway.data_dir.iterdir())
