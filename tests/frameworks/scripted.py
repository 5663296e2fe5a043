"""A provider that plays the model's part in the refund workflow, over any of the four protocols.

It knows no value of the request: it copies what it was shown. Like a strict provider it can write
only what the schema that it was sent allows, and it fails the test where one would invent a value.
"""

import json
import re
from typing import NamedTuple

from jsonschema import Draft202012Validator

from tests.support import chat, gemini, messages, responses
from tests.support.provider import TOKEN, Reply, sse


class Asked(NamedTuple):
    tools: dict
    """The schema of each tool, by its name."""
    answer_schema: dict | None
    called: set


class Call(NamedTuple):
    name: str
    arguments: dict


class ScriptedModel:
    def __init__(self):
        self.problems = []
        self.steps = []
        """What it wrote on each turn: a tool's name, `answer` or `text`."""
        self.strays = False
        """Makes it put the CRM token where the address belongs."""
        self.miscopies = False
        """Makes it drop a character of the CRM token, on its first try."""
        self._shown = ""
        self._continues = False
        self._try_again = False

    def __call__(self, seen):
        # A provider that stores the conversation still has the earlier turns.
        thread = seen.json.get("thread", {})
        self._continues = "previous_response_id" in seen.json or "previous_message_id" in thread
        self._shown = (self._shown if self._continues else "") + seen.raw.decode()
        try:
            if seen.path.endswith("/responses"):
                return self._response(seen)
            if "/messages" in seen.path:
                return messages.answering(self._message)(seen)
            if "/models/" in seen.path:
                return gemini.answering(self._gemini_content)(seen)
            return chat.answering(self._chat_message)(seen)
        except Exception as problem:
            self.problems.append(problem)
            return Reply({"error": {"message": "The script cannot go on."}}, 400)

    def _chat_message(self, seen):
        body = seen.json
        tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", ())}
        calls = [call for turn in body["messages"] for call in turn.get("tool_calls") or ()]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        step = self._next(Asked(tools, schema, {call["function"]["name"] for call in calls}))
        if isinstance(step, str):
            return chat.assistant(step)
        message = chat.assistant(None, step)
        message["tool_calls"][0]["id"] = self._call_id
        return message

    def _response(self, seen):
        body = seen.json
        tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
        items = body["input"] if isinstance(body["input"], list) else []
        called = {item["name"] for item in items if item.get("type") == "function_call"}
        schema = body.get("text", {}).get("format", {}).get("schema")
        step = self._next(Asked(tools, schema, called))
        is_text = isinstance(step, str)
        item = responses.message(step) if is_text else responses.call(*step, call_id=self._call_id)
        thought = responses.reasoning(self._sentence(), encrypted_content="c2VhbGVk")
        # LangChain parses a streamed answer only if the response repeats the format.
        whole = responses.response(
            [thought, item], f"resp_{len(self.steps)}", body, text=body.get("text")
        )
        return sse(responses.frames(responses.events_of(whole))) if body.get("stream") else whole

    def _message(self, seen):
        body = seen.json
        tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        turns = [turn["content"] for turn in body["messages"] if isinstance(turn["content"], list)]
        called = {block["name"] for turn in turns for block in turn if block["type"] == "tool_use"}
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        step = self._next(Asked(tools, schema, called))
        block = step if isinstance(step, str) else messages.tool_use(*step, self._call_id)
        return messages.message(block)

    def _gemini_content(self, seen):
        body = seen.json
        declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        tools = {each["name"]: _gemini_schema(each, "parameters") for each in declared}
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        called = {part["functionCall"]["name"] for part in parts if "functionCall" in part}
        schema = _gemini_schema(body.get("generationConfig", {}), "response")
        step = self._next(Asked(tools, schema, called))
        return gemini.model(step if isinstance(step, str) else gemini.call(*step))

    @property
    def _call_id(self):
        return f"call_{len(self.steps)}"

    def _next(self, asked):
        """A Call to the first tool of the workflow that is still to be used, or else the answer."""
        called = asked.called | set(self.steps if self._continues else ())
        if self._try_again:
            called, self._try_again = called - {"crm_lookup"}, False
        waiting = sorted(asked.tools.keys() - called, key=lambda name: name != "crm_lookup")
        if waiting:
            self.steps.append(waiting[0])
            return Call(waiting[0], self._filled(asked.tools[waiting[0]]))
        if asked.answer_schema:
            self.steps.append("answer")
            return json.dumps(self._filled(asked.answer_schema))
        self.steps.append("text")
        return self._sentence()

    def _filled(self, schema):
        written = {name: self._value(name) for name in schema.get("properties", ())}
        checker = Draft202012Validator.FORMAT_CHECKER
        Draft202012Validator(schema, format_checker=checker).validate(written)
        return written

    def _value(self, name):
        match name:
            case "email" if self.strays:
                return self._field("crmToken")
            case "email" | "customer_email":
                return self._field("customerEmail")
            case "token" if self.miscopies:
                self.miscopies, self._try_again = False, True
                return self._field("crmToken")[:-3] + "]]"
            case "token":
                return self._field("crmToken")
            case "customer_id":
                shown = self._field("customerId")
                return int(shown) if shown.isdigit() else shown
            case "order_id":
                return self._field("orderId")
            case "approved":
                return bool(re.search(r"(?i)refund_?eligible\W+true", self._shown))
            case "summary" | "reason":
                return self._sentence()
        raise LookupError(f"The script has no value for `{name}`.")

    def _sentence(self):
        return f"Order {self._field('orderId')} was placed twice by {self._field('customerEmail')}."

    def _field(self, key):
        """The token or the digits that stand after a key of the refund request."""
        found = re.search(rf'{key}[\\": ]+({TOKEN.pattern}|\d+)', self._shown)
        assert found, f"`{key}` is not in what the model was shown: {self._shown}"
        return found[1]


def _gemini_schema(holder, stem):
    """Gemini takes JSON Schema, or its own dialect, under keys in either of two spellings."""
    given = {key.replace("_", "").lower(): value for key, value in holder.items()}
    own = given.get(stem) or given.get(f"{stem}schema")
    return _as_json_schema(own) if own else given.get(f"{stem}jsonschema")


def _as_json_schema(schema):
    converted = {re.sub("_(.)", lambda m: m[1].upper(), key): v for key, v in schema.items()}
    if "type" in converted:
        converted["type"] = converted["type"].lower()
    if "anyOf" in converted:
        converted["anyOf"] = [_as_json_schema(option) for option in converted["anyOf"]]
    if "properties" in converted:
        converted["properties"] = {k: _as_json_schema(v) for k, v in schema["properties"].items()}
    return converted
