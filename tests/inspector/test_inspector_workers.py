import json
import sys

import aiohttp

from tests.support import chat
from tests.support.inspector import RECORD
from tests.support.serving import until_ready


async def test_every_worker_shows_the_requests_of_all(provider, tmp_path):
    command = [sys.executable, "-m", "gateway", "serve", "--inspect", "--workers", "2"]
    command += ["--port", "0", "--policy", "refund", "--upstream", provider.url]
    command += ["--data-dir", str(tmp_path)]
    with until_ready(command, r"(http://\S+)/gateway/inspector#(\S+)") as printed:
        url, key = printed.groups()
        connector = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(url, connector=connector) as http:

            async def say(text):
                body = {"messages": [chat.user(text)]}
                async with http.post("/v1/chat/completions", json=body) as reply:
                    assert reply.status == 200

            async def ask(path):
                headers = {"authorization": f"Bearer {key}"}
                async with http.get(f"/gateway/inspector/{path}", headers=headers) as reply:
                    return await reply.text()

            workers = set()
            for count in range(1, 150):
                await say(f"not yet declared: {RECORD['crmToken']}")
                ids = [request["id"] for request in json.loads(await ask("requests"))["requests"]]
                assert len(ids) == count
                if len(workers := {each.partition("-")[0] for each in ids}) == 2 and count > 8:
                    break
            assert len(workers) == 2
            await say(json.dumps(RECORD))
            for each in ids:
                assert "[crm_token, sent as it was]" in await ask(f"requests/{each}")
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.iterdir())
