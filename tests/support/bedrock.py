"""Bedrock as AWS writes it, whole and streamed, behind a check of each request's signature."""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import re
import struct
from functools import cache, lru_cache
from urllib.parse import quote
from zlib import crc32

from tests.support.chat import cut
from tests.support.provider import Reply

AWS_SECRET = "secret-of-the-tests"
MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
PATH = "/model/m/converse"
USAGE = {"inputTokens": 9, "outputTokens": 3, "totalTokens": 12}
CLIENTS_KEYS = "CALLER", "secret-of-the-caller", "session-of-the-caller"


def use_test_credentials(monkeypatch):
    """No library reads this machine's own, or looks for a metadata service."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "ANTHROPIC_", "AZURE_", "GOOGLE_")):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "KEYID",
        "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
        "NO_GCE_CHECK": "true",
    }.items():
        monkeypatch.setenv(name, value)


def upstreams(provider):
    return f"\nupstreams: [{{url: '{provider.url}', protocols: [bedrock], auth: aws}}]\n"


def is_signed(seen):
    """Signature Version 4, worked out here from the bytes that arrived."""
    pattern = r"AWS4-HMAC-SHA256 Credential=KEYID/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    if not (parts := re.fullmatch(pattern, seen.headers.get("authorization", ""))):
        return False
    scope, names, signature = parts.groups()
    path, _, query = seen.path.partition("?")
    lines = [f"{name}:{seen.headers[name]}" for name in names.split(";")]
    body = hashlib.sha256(seen.raw).hexdigest()
    canonical = "\n".join([seen.method, quote(path), query, *lines, "", names, body])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for step in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{seen.headers['x-amz-date']}\n{scope}\n{digest}",
    ]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex() == signature and "/eu-west-1/bedrock/" in scope


def check_signature(seen):
    """For `Provider.gate`."""
    return None if is_signed(seen) else error("InvalidSignatureException", "No match.", 403)


def error(kind, message, status=400):
    return Reply({"message": message}, status, headers={"x-amzn-errortype": f"{kind}:http://a/"})


def frame(headers, payload):
    """A header's value is a string, or its type and value as bytes."""
    head = b""
    for name, value in headers.items():
        if isinstance(value, str):
            value = b"\7" + struct.pack(">H", len(value.encode())) + value.encode()
        head += bytes([len(name)]) + name.encode() + value
    whole = struct.pack(">II", len(head) + len(payload) + 16, len(head))
    whole += struct.pack(">I", crc32(whole)) + head + payload
    return whole + struct.pack(">I", crc32(whole))


def event(name, kind="event", **members):
    headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    return frame(headers, json.dumps(members | {"p": "abcdefghijklmnopqrstuvwxyzABCDE"}).encode())


def chunk(server_sent):
    """An event of Messages, as InvokeModel streams it."""
    return event("chunk", bytes=base64.b64encode(server_sent.split(b"data: ", 1)[1]).decode())


def streamed(pieces):
    return Reply(list(pieces), content_type="application/vnd.amazon.eventstream")


def user(*content):
    return _turn("user", content)


def assistant(*content):
    return _turn("assistant", content)


def reasoning(text, signature="c2lnbmVk"):
    return {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}


def tool_use(name, arguments, call_id="tooluse_0", **more):
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments, **more}}


def tool_result(*content, call_id="tooluse_0"):
    return {"toolResult": {"toolUseId": call_id, "content": list(content)}}


def tool(name, schema):
    return {"toolSpec": {"name": name, "inputSchema": {"json": schema}}}


def reply(*content, **more):
    """A whole reply. A string stands for a text block."""
    message = assistant(*content)
    reason = "tool_use" if any("toolUse" in block for block in message["content"]) else "end_turn"
    ending = {"stopReason": reason, "usage": USAGE, "metrics": {"latencyMs": 5}}
    return {"output": {"message": message}, **ending, **more}


def block_events(index, block, size):
    ((kind, body),) = block.items()
    if kind in ("toolUse", "toolResult"):
        start = {key: value for key, value in body.items() if key not in ("input", "content")}
        yield event("contentBlockStart", contentBlockIndex=index, start={kind: start})
    if kind == "toolUse":
        written = json.dumps(body["input"]) if body["input"] else ""
        deltas = [{kind: {"input": piece}} for piece in cut(written, size)]
    elif kind == "toolResult":
        deltas = [{kind: [{"text": piece}]} for piece in cut(body["content"][0]["text"], size)]
    elif kind == "citationsContent":
        deltas = [{"text": piece} for piece in cut(body["content"][0]["text"], size)]
        deltas += [{"citation": citation} for citation in body["citations"]]
    elif kind == "text":
        deltas = [{kind: piece} for piece in cut(body, size)]
    elif thought := body.get("reasoningText"):
        deltas = [{kind: {"text": piece}} for piece in cut(thought["text"], size)]
        deltas += [{kind: {"signature": thought["signature"]}}] if "signature" in thought else []
    else:
        deltas = [block]
    yield from (event("contentBlockDelta", contentBlockIndex=index, delta=d) for d in deltas)
    yield event("contentBlockStop", contentBlockIndex=index)


def events(whole, size=3):
    """A whole reply as a stream."""
    yield event("messageStart", role="assistant")
    for index, block in enumerate(whole["output"]["message"]["content"]):
        yield from block_events(index, block, size)
    yield event("messageStop", stopReason=whole["stopReason"])
    yield event("metadata", **{k: v for k, v in whole.items() if k not in ("output", "stopReason")})


def answering(write, size=3):
    """A provider's answer: the `reply` that `write` makes of the request, streamed if asked."""

    def answer(seen):
        whole = write(seen) if callable(write) else write
        is_streamed = seen.path.endswith("-stream") and isinstance(whole, dict)
        return streamed(events(whole, size)) if is_streamed else whole

    return answer


@cache
def _session():
    import boto3

    return boto3.Session(*CLIENTS_KEYS, region_name="eu-west-1")


@lru_cache(maxsize=1)
def client(url):
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy")
    return _session().client("bedrock-runtime", endpoint_url=url, config=config)


def gathered(stream, received):
    """The reply that boto3's events add up to. Each is also put in `received`."""
    whole, blocks = {}, []
    for each in stream:
        received.append(each)
        ((name, body),) = each.items()
        if (index := body.get("contentBlockIndex")) is None:
            whole |= {} if name == "messageStart" else body
            continue
        blocks += [{}] if index == len(blocks) else []
        block = blocks[index] = blocks[index] | json.loads(json.dumps(body.get("start", {})))
        for kind, piece in body.get("delta", {}).items():
            if kind in ("text", "citation"):
                block[kind] = (
                    block.get(kind, "") + piece if kind == "text" else [*block.get(kind, ()), piece]
                )
            elif kind == "toolResult":
                block[kind]["content"] = block[kind].get("content", []) + piece
            else:
                ((key, text),) = piece.items()
                inner = block.setdefault(kind, {})
                inner[key] = inner.get(key, text[:0]) + text
    return whole | {"output": {"message": assistant(*map(_as_unstreamed, blocks))}}


def _as_unstreamed(block):
    if "toolUse" in block:
        return {"toolUse": block["toolUse"] | {"input": json.loads(block["toolUse"]["input"])}}
    if "citation" in block:
        content = [{"text": block["text"]}]
        return {"citationsContent": {"content": content, "citations": block["citation"]}}
    if "text" in block.get("reasoningContent", ()):
        return {"reasoningContent": {"reasoningText": block["reasoningContent"]}}
    return block


async def converse(url, *messages, stream=False, received=None, **options):
    """The whole reply, through boto3."""
    request = {"modelId": MODEL, "messages": list(messages)} | options

    def call():
        if not stream:
            return client(url).converse(**request)
        events = client(url).converse_stream(**request)["stream"]
        return gathered(events, [] if received is None else received)

    return await asyncio.to_thread(call)


async def ask(gateway, *messages, **options):
    """The assistant's turn, in the form in which it is replayed."""
    return (await converse(gateway.url, *messages, **options))["output"]["message"]


def _turn(role, content):
    return {"role": role, "content": [{"text": b} if isinstance(b, str) else b for b in content]}
