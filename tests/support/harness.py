"""A real gateway on loopback, in front of a mock provider."""

import json
from contextlib import AsyncExitStack

import aiohttp

from gateway.policy.load import parse_policy
from gateway.server.run import running
from gateway.server.settings import Settings
from tests.support.provider import Reply

API_KEY = "provider-key-of-the-tests"


class Harness:
    def __init__(self, provider, policy, data_dir, **settings):
        self.provider = provider
        self.policy = policy
        self.data_dir = data_dir
        self.settings = {"upstream": provider.url, "port": 0, **settings}
        self._stack = AsyncExitStack()

    async def start(self):
        policy = parse_policy(self.policy, folder=self.data_dir.parent)
        started = running(Settings(data_dir=self.data_dir, **self.settings), policy)
        self.gateway, self.url = await self._stack.enter_async_context(started)
        self.http = await self._stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        )
        self._openai = None
        return self

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    @property
    def openai(self):
        import openai

        if self._openai is None:
            plain = openai.DefaultAsyncHttpxClient(verify=False)  # loading roots takes 30 ms
            self._openai = openai.AsyncOpenAI(
                base_url=f"{self.url}/v1", api_key=API_KEY, http_client=plain
            )
            self._stack.push_async_callback(self._openai.close)
        return self._openai

    async def request(self, method, path, body=None, headers=None, key=API_KEY):
        """`body` is JSON or bytes. The Reply has the bytes that came back."""
        raw = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent = {"content-type": "application/json"} | (
            {"authorization": f"Bearer {key}"} if key else {}
        )
        async with self.http.request(
            method, self.url + path, data=raw, headers=sent | (headers or {})
        ) as got:
            return Reply(await got.read(), got.status, got.content_type, got.headers)

    async def post(self, body, path="/v1/chat/completions", **options):
        return await self.request("POST", path, body, **options)

    async def chat(self, *messages, stream=False, **options):
        """The assistant's message, through the real SDK, in the form in which it is replayed."""
        completions = self.openai.chat.completions
        if stream:
            from openai.lib.streaming.chat import ChatCompletionStreamState

            state = ChatCompletionStreamState()
            async for piece in await completions.create(
                model="m", messages=messages, stream=True, **options
            ):
                state.handle_chunk(piece)
            message = state.current_completion_snapshot.choices[0].message
        else:
            message = (
                (await completions.create(model="m", messages=messages, **options))
                .choices[0]
                .message
            )
        replayed = {"role": "assistant", "content": message.content}
        for call in message.tool_calls or ():
            function = {"name": call.function.name, "arguments": call.function.arguments}
            replayed.setdefault("tool_calls", []).append(
                {"id": call.id, "type": "function", "function": function}
            )
        return replayed

    async def metrics(self):
        return (await self.request("GET", "/metrics")).body.decode()

    def audit(self):
        return [
            json.loads(line) for line in (self.data_dir / "audit.jsonl").read_text().splitlines()
        ]


def arguments_of(message, index=0):
    return json.loads(message["tool_calls"][index]["function"]["arguments"])


def error_of(reply):
    return json.loads(reply.body)["error"]
