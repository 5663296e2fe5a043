"""The clouds' clients, behind the same interface as those in `adapters.py`."""

import anthropic
import openai
from botocore.exceptions import ClientError

from tests.conformance.adapters import Chat, Messages
from tests.support import bedrock
from tests.support.harness import API_KEY


class OnBedrock:
    """The gateway holds the AWS credential, and the mock checks each signature."""

    streamed = staticmethod(bedrock.streamed)


class Converse(OnBedrock):
    error = ClientError
    closing = 2

    def whole(self, text, calls):
        uses = [bedrock.tool_use(*call, f"tooluse_{n}") for n, call in enumerate(calls)]
        return bedrock.reply(*filter(None, [text]), *uses)

    def events(self, text, calls, size):
        return list(bedrock.events(self.whole(text, calls), size))

    def user(self, text):
        return bedrock.user(text)

    def result(self, data):
        return bedrock.user(bedrock.tool_result({"json": data}))

    def tool(self, name, schema):
        return {"toolSpec": bedrock.tool(name, schema)["toolSpec"] | {"strict": True}}

    def schema_in(self, body):
        return body["toolConfig"]["tools"][0]["toolSpec"]["inputSchema"]["json"]

    def arguments_in(self, body):
        blocks = [block for turn in body["messages"] for block in turn["content"]]
        return [block["toolUse"]["input"] for block in blocks if "toolUse" in block]

    async def ask(self, url, turns, tools, stream, answer):
        received, options = [], {"toolConfig": {"tools": tools}} if tools else {}
        try:
            reply = await bedrock.converse(url, *turns, stream=stream, received=received, **options)
        finally:
            answer.received = repr(received)
        answer.turns = [reply["output"]["message"]]
        answer.text = "".join(block.get("text", "") for block in answer.turns[0]["content"])
        answer.arguments = self.arguments_in({"messages": answer.turns})


class AnthropicBedrock(OnBedrock, Messages):
    def events(self, text, calls, size):
        return list(map(bedrock.chunk, super().events(text, calls, size)))

    def sdk(self, url):
        names = "aws_access_key", "aws_secret_key", "aws_session_token"
        keys = dict(zip(names, bedrock.CLIENTS_KEYS, strict=True))
        return anthropic.AsyncAnthropicBedrock(base_url=url, aws_region="eu-west-1", **keys)


class AnthropicVertex(Messages):
    def sdk(self, url):
        return anthropic.AsyncAnthropicVertex(
            base_url=f"{url}/v1", region="us-east5", project_id="p", access_token=API_KEY
        )


class AzureOpenAI(Chat):
    def sdk(self, url):
        return openai.AsyncAzureOpenAI(
            azure_endpoint=url, api_key=API_KEY, api_version="2024-10-21"
        )


CLOUD_ADAPTERS = {
    "boto3": Converse(),
    "AnthropicBedrock": AnthropicBedrock(),
    "AnthropicVertex": AnthropicVertex(),
    "AzureOpenAI": AzureOpenAI(),
}
