"""How each API carries a file inline."""

import base64
import json
import re

import pytest

from tests.support.files import everything_in
from tests.support.provider import Reply

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def encoded(data):
    return base64.b64encode(data).decode()


def url(data, media_type):
    return f"data:{media_type};base64,{encoded(data)}"


def received(provider):
    """The last request, with each file in it decoded and unpacked."""
    body = json.dumps(provider.last.json, ensure_ascii=False)
    runs = re.findall(r"[\",]([\w+/-]{24,}=*)\"", body, re.ASCII)
    files = (base64.urlsafe_b64decode(run + "==") for run in runs if len(run.rstrip("=")) % 4 != 1)
    return "\n".join([body, *map(everything_in, files)])


class Chat:
    path, history = "/v1/chat/completions", "messages"

    def block(self, data, kind):
        if kind.startswith("image/"):
            return {"type": "image_url", "image_url": {"url": url(data, kind)}}
        return {"type": "file", "file": {"file_data": url(data, kind), "filename": "report"}}

    def turn(self, block):
        return {"role": "user", "content": [block]}

    def result(self, block):
        return {"role": "tool", "tool_call_id": "c1", "content": [block]}

    def text(self, text):
        return {"type": "text", "text": text}

    def body(self, *turns):
        return {"model": "m", self.history: list(turns)}


class Responses(Chat):
    path, history = "/v1/responses", "input"

    def block(self, data, kind):
        if kind.startswith("image/"):
            return {"type": "input_image", "image_url": url(data, kind), "detail": "auto"}
        return {"type": "input_file", "file_data": url(data, kind), "filename": "report"}

    def result(self, block):
        return {"type": "function_call_output", "call_id": "c1", "output": [block]}

    def text(self, text):
        return {"type": "input_text", "text": text}


class Messages(Chat):
    path = "/v1/messages"

    def block(self, data, kind):
        source = {"type": "base64", "media_type": kind, "data": encoded(data)}
        return {"type": "image" if kind.startswith("image/") else "document", "source": source}

    def result(self, block):
        return self.turn({"type": "tool_result", "tool_use_id": "c1", "content": [block]})


class Gemini(Chat):
    path, history = "/v1beta/models/m:generateContent", "contents"

    def block(self, data, kind):
        return {"inlineData": {"mimeType": kind, "data": base64.urlsafe_b64encode(data).decode()}}

    def turn(self, block):
        return {"role": "user", "parts": [block]}

    def result(self, block):
        return self.turn({"functionResponse": {"name": "look", "response": {}, "parts": [block]}})

    def text(self, text):
        return {"text": text}


@pytest.fixture(params=[Chat, Responses, Messages, Gemini])
def api(request, provider):
    provider.answer = lambda _: Reply(b"{}", 200, "application/json")
    return request.param()
