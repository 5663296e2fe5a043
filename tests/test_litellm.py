"""LiteLLM's proxy, before the gateway and behind it. `.ci/run` installs it and sets LITELLM."""

import json
import os
from itertools import product

import openai
import pytest

from benchmarks.processes import Launch, free_port, started
from benchmarks.proxies import LITELLM_OFFLINE
from tests.conformance.adapters import Answer, Chat, Messages
from tests.conformance.clouds import AnthropicBedrock, Converse
from tests.support import bedrock, chat
from tests.support.harness import API_KEY
from tests.support.needs import require
from tests.support.provider import sse
from tests.support.values import SECRET

POLICY = """
classes:
  secret: {fields: [crmToken], mode: token}
tools:
  crm_lookup:
    bindings: {token: secret}
"""
LITELLM_KEY = "sk-litellm-of-the-tests"
PROVIDERS = {
    "openai/gpt-4o": Chat(),
    "anthropic/claude-sonnet-4-5": Messages(),
    f"bedrock/converse/{bedrock.MODEL}": Converse(),
    f"bedrock/invoke/{bedrock.MODEL}": AnthropicBedrock(),
}


def deployment(name, model, url):
    if model.startswith("bedrock/"):
        keys = {"aws_access_key_id": "LITELLM", "aws_secret_access_key": "of-litellm"}
        where = keys | {"aws_bedrock_runtime_endpoint": url, "aws_region_name": "eu-west-1"}
    else:
        where = {"api_key": API_KEY, "api_base": url + "/v1" * model.startswith("openai/")}
    return {"model_name": name, "litellm_params": {"model": model, **where}}


class Through(Chat):
    """OpenAI's SDK, asking for one of LiteLLM's models."""

    def __init__(self, model):
        self.model = model

    def sdk(self, url):
        return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=LITELLM_KEY, max_retries=0)


@pytest.fixture
async def ways(start, provider, tmp_path, monkeypatch):
    """Each is a base URL, the model to ask for there, and the protocol that the provider speaks."""
    require(os.environ.get("LITELLM"), "needs LITELLM, the path of LiteLLM's command")
    bedrock.use_test_credentials(monkeypatch)
    behind = await start(POLICY + bedrock.upstreams(provider))
    models = [deployment(f"guarded-{n}", m, behind.url) for n, m in enumerate(PROVIDERS)]
    models += [deployment(f"direct-{n}", m, provider.url) for n, m in enumerate(PROVIDERS)]
    settings = {"litellm_settings": {"telemetry": False}, "router_settings": {"num_retries": 0}}
    settings["general_settings"] = {"master_key": LITELLM_KEY}
    (tmp_path / "litellm.yaml").write_text(json.dumps({"model_list": models, **settings}))
    port = free_port()
    flags = f"--config litellm.yaml --host 127.0.0.1 --port {port} --telemetry False".split()
    launch = Launch([os.environ["LITELLM"], *flags], LITELLM_OFFLINE, "/health/liveliness")
    async with started(launch, port, tmp_path) as litellm:
        in_front = await start(POLICY, upstream=litellm.url)
        places = (litellm.url, "guarded"), (in_front.url, "direct")
        yield [
            (url, f"{name}-{n}", api)
            for (url, name), (n, api) in product(places, enumerate(PROVIDERS.values()))
        ]


async def test_a_bound_call_gets_its_value_and_no_other_does(ways, provider):
    """One test, since LiteLLM is slow to start."""
    for (url, model, api), stream in product(ways, (False, True)):
        client, tools = Through(model), [chat.tool("crm_lookup", token={"type": "string"})]
        turns = [chat.user("Go on."), chat.assistant(None, ("crm_lookup", {}))]
        turns.append(chat.tool_result({"crmToken": SECRET}))

        provider.answer, answer = calling("crm_lookup", api, stream), Answer()
        await client.ask(url, turns, tools, stream, answer)
        assert answer.text == f"It is {provider.last.token('secret')}.", (model, stream)
        assert answer.arguments == [{"token": SECRET}], (model, stream)

        provider.answer = calling("write_file", api, stream)
        turns += [*answer.turns, chat.tool_result("ok", answer.turns[0]["tool_calls"][0]["id"])]
        with pytest.raises(openai.APIError, match=r"write_file.*no binding"):
            await client.ask(url, turns, tools, stream, answer := Answer())
        assert SECRET not in answer.received + provider.everything, (model, stream)


def calling(tool, api, stream):
    def answer(seen):
        said = f"It is {SECRET}.", [(tool, {"token": seen.token("secret")})]
        streamed = getattr(api, "streamed", sse)
        return streamed(api.events(*said, 5)) if stream else api.whole(*said)

    return answer
