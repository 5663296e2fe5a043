"""One scripted exchange in each protocol, read through its real SDK. The prompt is `SECRET`."""

import json
from typing import NamedTuple

from tests.support import chat, gemini, messages, responses
from tests.support.provider import Reply, data, sse
from tests.support.values import SECRET


class Got(NamedTuple):
    text: str
    calls: list
    output_tokens: int


class Chat:
    def answering(self, text, calls):
        message = chat.assistant(text, *calls)
        usage = data(chat.completion(message) | {"object": "chat.completion.chunk", "choices": []})
        *pieces, done = chat.chunks(message)
        streamed = sse([*pieces, usage, done])
        return lambda seen: streamed if seen.json.get("stream") else chat.completion(message)

    async def ask(self, gateway, stream):
        completions = gateway.openai.chat.completions
        request = {"model": "m", "messages": [chat.user(SECRET)]}
        if stream:
            async with completions.stream(**request) as events:
                reply = await events.get_final_completion()
        else:
            reply = await completions.create(**request)
        message = reply.choices[0].message
        assert message.role == "assistant"
        assert reply.choices[0].finish_reason == ("tool_calls" if message.tool_calls else "stop")
        calls = [json.loads(call.function.arguments) for call in message.tool_calls or ()]
        return Got(message.content or "", calls, reply.usage.completion_tokens)


class Responses:
    def __init__(self):
        self._answer = responses.answering(lambda _: self._items)

    def answering(self, text, calls):
        self._items = [responses.message(text)] if text else []
        self._items += [responses.call(*call) for call in calls]
        return self._answer

    async def ask(self, gateway, stream):
        reply = await responses.create(gateway, [responses.user(SECRET)], stream)
        texts = [item.content[0].text for item in reply.output if item.type == "message"]
        calls = [json.loads(item.arguments) for item in reply.output if item.type != "message"]
        return Got("\n\n".join(texts), calls, reply.usage.output_tokens)


class Messages:
    def answering(self, text, calls):
        blocks = [messages.tool_use(*call, f"toolu_{n}") for n, call in enumerate(calls)]
        return messages.answering(messages.message(*filter(None, [text]), *blocks))

    async def ask(self, gateway, stream):
        request = messages.request(messages.user(SECRET))
        async with messages.sdk(gateway) as sdk:
            if stream:
                async with sdk.messages.stream(**request) as events:
                    reply = await events.get_final_message()
            else:
                reply = await sdk.messages.create(**request)
        texts = [block.text for block in reply.content if block.type == "text"]
        calls = [block.input for block in reply.content if block.type != "text"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        return Got("\n\n".join(texts), calls, reply.usage.output_tokens)


class Gemini:
    def answering(self, text, calls):
        parts = [gemini.call(*call) for call in calls]
        return gemini.answering(gemini.model(*filter(None, [text]), *parts))

    async def ask(self, gateway, stream):
        request = {"model": "m", "contents": SECRET}
        async with gemini.client(gateway.url) as sdk:
            if stream:
                chunks = [c async for c in await sdk.models.generate_content_stream(**request)]
            else:
                chunks = [await sdk.models.generate_content(**request)]
        contents = [chunk.candidates[0].content for chunk in chunks]
        parts = [part for content in contents if content for part in content.parts or ()]
        calls = [part.function_call.args for part in parts if part.function_call]
        text = "".join(part.text or "" for part in parts)
        return Got(text, calls, chunks[-1].usage_metadata.candidates_token_count)


DIALECTS = [Chat, Responses, Messages, Gemini]


def script(provider, protocol, *tries):
    """Each try is a text and calls, or a Reply. `TOKEN` in an argument is the secret's token."""

    def answer(seen):
        turn = tries[len(provider.seen) - 1]
        if isinstance(turn, Reply):
            return turn
        written = json.dumps(turn).replace("TOKEN", provider.seen[0].token("secret"))
        return protocol.answering(*json.loads(written))(seen)

    provider.answer = answer
