"""Each protocol behind one interface: its real SDK on one side, a provider's bytes on the other.

The provider's side is `whole` and `events`; the last `closing` events tell a client that the
reply is complete. The client's side builds turns, and `ask` fills in an `Answer` as it arrives.
"""

import json
from dataclasses import dataclass, field
from itertools import count

import anthropic
import openai
from google.genai import errors as genai_errors
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support import chat, gemini, messages, responses
from tests.support.harness import API_KEY

_NUMBERS = count(1)


@dataclass
class Answer:
    text: str = ""
    arguments: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    """What the SDK would replay."""
    received: str = ""
    """All that the SDK handed over, even if it raised afterwards."""


class Chat:
    model = "m"
    error = openai.APIError
    closing = 2

    def whole(self, text, calls):
        return chat.completion(chat.assistant(text, *calls))

    def events(self, text, calls, size):
        return list(chat.chunks(chat.assistant(text, *calls), size))

    def user(self, text):
        return chat.user(text)

    def result(self, data):
        return chat.tool_result(data)

    def tool(self, name, schema):
        function = {"name": name, "parameters": schema, "strict": True}
        return {"type": "function", "function": function}

    def schema_in(self, body):
        return body["tools"][0]["function"]["parameters"]

    def arguments_in(self, body):
        calls = [call for turn in body["messages"] for call in turn.get("tool_calls") or ()]
        return [json.loads(call["function"]["arguments"]) for call in calls]

    def sdk(self, url):
        return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=API_KEY)

    async def ask(self, url, turns, tools, stream, answer):
        request = {"model": self.model, "messages": turns, "tools": tools}
        async with self.sdk(url) as sdk:
            reply = await sdk.chat.completions.create(**request, stream=stream)
            if stream:
                state = ChatCompletionStreamState()
                async for piece in reply:
                    answer.received += piece.to_json()
                    state.handle_chunk(piece)
                reply = state.get_final_completion()
        message = reply.choices[0].message
        answer.text = message.content or ""
        answer.arguments = [json.loads(c.function.arguments) for c in message.tool_calls or ()]
        answer.turns = [message.to_dict(exclude_none=True)]


class Responses:
    error = openai.APIError
    closing = 1

    def whole(self, text, calls):
        said = [responses.message(text)] if text else []
        items = [*said, *(responses.call(*call) for call in calls)]
        return responses.response(items, f"resp_{next(_NUMBERS)}")

    def events(self, text, calls, size):
        return responses.frames(responses.events_of(self.whole(text, calls), size))

    def user(self, text):
        return responses.user(text)

    def result(self, data):
        return responses.tool_result(data)

    def tool(self, name, schema):
        return {"type": "function", "name": name, "parameters": schema, "strict": True}

    def schema_in(self, body):
        return body["tools"][0]["parameters"]

    def arguments_in(self, body):
        return [json.loads(item["arguments"]) for item in body["input"] if "arguments" in item]

    async def ask(self, url, turns, tools, stream, answer):
        request = {"model": "m", "input": turns, "tools": tools}
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=API_KEY) as sdk:
            if stream:
                async with sdk.responses.stream(**request) as helper:
                    async for event in helper:
                        answer.received += repr(event)
                    reply = await helper.get_final_response()
            else:
                reply = await sdk.responses.create(**request)
        calls = [item for item in reply.output if item.type == "function_call"]
        answer.text = reply.output_text
        answer.arguments = [json.loads(call.arguments) for call in calls]
        answer.turns = responses.replayed(reply)


class Messages:
    error = anthropic.APIError
    closing = 2

    def whole(self, text, calls):
        uses = [messages.tool_use(*call, f"toolu_{n}") for n, call in enumerate(calls)]
        return messages.message(*filter(None, [text]), *uses)

    def events(self, text, calls, size):
        return list(messages.events(self.whole(text, calls), size))

    def user(self, text):
        return messages.user(text)

    def result(self, data):
        return messages.user(messages.tool_result(data))

    def tool(self, name, schema):
        return {"name": name, "input_schema": schema, "strict": True}

    def schema_in(self, body):
        return body["tools"][0]["input_schema"]

    def arguments_in(self, body):
        blocks = [block for turn in body["messages"] for block in turn["content"]]
        return [block["input"] for block in blocks if block["type"] == "tool_use"]

    def sdk(self, url):
        return anthropic.AsyncAnthropic(base_url=url, api_key=API_KEY)

    async def ask(self, url, turns, tools, stream, answer):
        request = messages.request(*turns, tools=tools)
        async with self.sdk(url) as sdk:
            if stream:
                async with sdk.messages.stream(**request) as helper:
                    async for event in helper:
                        answer.received += repr(event)
                    reply = await helper.get_final_message()
            else:
                reply = await sdk.messages.create(**request)
        answer.text = "".join(block.text for block in reply.content if block.type == "text")
        answer.arguments = [block.input for block in reply.content if block.type == "tool_use"]
        answer.turns = [messages.assistant(*(b.to_dict(exclude_none=True) for b in reply.content))]


class Gemini:
    error = genai_errors.APIError
    closing = 1

    def whole(self, text, calls):
        return gemini.whole(self._content(text, calls))

    def events(self, text, calls, size):
        content = self._content(text, calls)
        content["parts"].append({"text": ""})
        return gemini.as_events(gemini.chunks(content, size))

    def user(self, text):
        return gemini.user(text)

    def result(self, data):
        return gemini.tool_result(data)

    def tool(self, name, schema):
        return {"function_declarations": [{"name": name, "parameters_json_schema": schema}]}

    def schema_in(self, body):
        return body["tools"][0]["functionDeclarations"][0]["parameters_json_schema"]

    def arguments_in(self, body):
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        return [part["functionCall"]["args"] for part in parts if "functionCall" in part]

    async def ask(self, url, turns, tools, stream, answer):
        request = {"model": "m", "contents": turns, "config": {"tools": tools}}
        async with gemini.client(url) as sdk:
            if stream:
                async for piece in await sdk.models.generate_content_stream(**request):
                    self._take(piece, answer)
            else:
                self._take(await sdk.models.generate_content(**request), answer)

    def _content(self, text, calls):
        return gemini.model(*filter(None, [text]), *(gemini.call(*call) for call in calls))

    def _take(self, piece, answer):
        content = piece.candidates[0].content
        answer.received += piece.model_dump_json()
        answer.text += "".join(part.text or "" for part in content.parts)
        answer.arguments += [call.args for call in piece.function_calls or ()]
        answer.turns.append(content)


ADAPTERS = {"chat": Chat(), "responses": Responses(), "messages": Messages(), "gemini": Gemini()}
