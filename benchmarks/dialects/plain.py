"""Completions, Embeddings and Moderations. They have no turns, so each gets the texts alone."""

from base64 import b64encode
from random import Random

import orjson

from benchmarks import chat
from benchmarks.chat import Message
from benchmarks.dialects import base
from benchmarks.dialects.base import Body, Dialect
from benchmarks.exchange import Protocol

_VECTOR = b64encode(Random(0).randbytes(1536 * 4)).decode()
_HARMS = (
    "harassment harassment/threatening hate hate/threatening illicit illicit/violent self-harm"
    " self-harm/instructions self-harm/intent sexual sexual/minors violence violence/graphic"
).split()
_VERDICT = {
    "flagged": False,
    "categories": dict.fromkeys(_HARMS, False),
    "category_scores": {harm: Random(harm).random() / 1000 for harm in _HARMS},
    "category_applied_input_types": {harm: ["text"] for harm in _HARMS},
}


def _texts(body: Body) -> list[str]:
    return [message["content"] for message in base.turns_of(body)]


def _prompt(body: Body) -> Body:
    prompt = "\n\n".join([base.system_of(body), *_texts(body)])
    return base.unless_empty(prompt=prompt, stream=body.get("stream"))


def _completion(seen: Body, text: str, finish: str | None = "stop") -> Body:
    choice = {"text": text, "index": 0, "logprobs": None, "finish_reason": finish}
    envelope = {"id": "cmpl-Bq7r7TkWm2XcHd9", "object": "text_completion", "created": 1760000000}
    return envelope | {"model": seen["model"], "choices": [choice]}


def _events(seen: Body, words: list[str]) -> list[bytes]:
    chunks = [*(_completion(seen, word, None) for word in words), _completion(seen, "")]
    *events, last = (b"data: %s\n\n" % orjson.dumps(chunk) for chunk in chunks)
    return [*events, last + b"data: [DONE]\n\n"]


def _vectors(seen: Body, _: Message) -> Body:
    places = range(len(seen["input"]))
    data = [{"object": "embedding", "index": index, "embedding": _VECTOR} for index in places]
    usage = {"prompt_tokens": 250, "total_tokens": 250}
    return {"object": "list", "data": data, "model": seen["model"], "usage": usage}


def _verdicts(seen: Body, _: Message) -> Body:
    return {"id": "modr-970d", "model": seen["model"], "results": [_VERDICT] * len(seen["input"])}


def _text_of(data: bytes) -> str:
    choices = orjson.loads(data).get("choices", []) if data.startswith(b"{") else []
    return "".join(choice["text"] for choice in choices)


def _at(path: str) -> Protocol:
    return Protocol(path, chat.SDK_HEADERS, base.ticket_of, _text_of)


COMPLETIONS = Dialect(
    _at("/v1/completions"), _prompt, lambda seen, said: _completion(seen, said["content"]), _events
)
EMBEDDINGS = Dialect(
    _at("/v1/embeddings"),
    lambda body: {"input": _texts(body), "encoding_format": "base64"},
    _vectors,
    numbered=lambda ticket: {"dimensions": ticket},
)
MODERATIONS = Dialect(_at("/v1/moderations"), lambda body: {"input": _texts(body)}, _verdicts)
