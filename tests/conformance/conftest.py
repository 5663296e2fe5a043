from itertools import cycle

import pytest

from tests.conformance.adapters import ADAPTERS, Answer
from tests.conformance.clouds import CLOUD_ADAPTERS, OnBedrock
from tests.support import bedrock
from tests.support.provider import sse
from tests.support.redis import RedisServer

ON_ONE_GATEWAY = ADAPTERS | CLOUD_ADAPTERS
POLICY = """
classes:
  secret: {fields: [crmToken, pin], mode: token}
  name: {fields: [firstName], mode: token, reveal: true}
tools:
  crm_lookup:
    bindings: {token: secret}
"""


class App:
    """A client of one protocol. Each request goes to the next of the gateway's replicas."""

    def __init__(self, adapter, provider, urls, stream):
        self.adapter = adapter
        self.provider = provider
        self.stream = stream
        self.streamed = getattr(adapter, "streamed", sse)
        self._urls = cycle(urls)

    def model_writes(self, text, *calls, size=3):
        self.provider.answer = (
            self.streamed(self.adapter.events(text, calls, size))
            if self.stream
            else self.adapter.whole(text, calls)
        )

    async def ask(self, *turns, tools=()):
        self.answer = Answer()
        turns = [self.adapter.user("Go on."), *turns]
        await self.adapter.ask(next(self._urls), turns, list(tools), self.stream, self.answer)
        return self.answer

    async def token_of(self, **data):
        """Show the gateway a tool's result, and give the token that the model saw in it."""
        self.model_writes("ok")
        await self.ask(self.adapter.result(data))
        (token,) = self.provider.seen.pop().tokens
        return token


@pytest.fixture(scope="package")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=[*ON_ONE_GATEWAY, *(f"{name} on two replicas" for name in ADAPTERS)])
async def app(request, start, provider, stream, monkeypatch):
    name, _, replicas = request.param.partition(" on ")
    adapter, policy = ON_ONE_GATEWAY[name], POLICY
    bedrock.use_test_credentials(monkeypatch)
    if isinstance(adapter, OnBedrock):
        policy += bedrock.upstreams(provider)
        provider.gate = bedrock.check_signature
    if not replicas:
        return App(adapter, provider, [(await start(policy)).url], stream)
    server = request.getfixturevalue("shared_redis")
    server.client.flushall()
    urls = [(await start(policy, **server.settings)).url for _ in range(2)]
    return App(adapter, provider, urls, stream)
