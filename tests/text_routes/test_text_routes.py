"""Embeddings, Completions and Moderations."""

import json

import openai
import pytest

from gateway.protocols.embeddings import Embeddings
from tests.support.chat import ENVELOPE, cut
from tests.support.provider import Reply, data, sse
from tests.support.values import EMAIL, KEY, POLICY, SECRET

VECTORS = {"object": "list", "data": [{"index": 0, "embedding": [0.5, 1e-7]}], "model": "m"}


def completion(text, finish=None, index=0, **more):
    choice = {"index": index, "text": text, "finish_reason": finish, **more}
    return ENVELOPE | {"object": "text_completion", "choices": [choice]}


def completing(write, size=3):
    def answer(seen):
        text = write(seen)
        pieces = cut(text, size)
        if not seen.json["stream"]:
            return completion(text, "stop", logprobs={"tokens": pieces})
        chunks = [completion(piece, logprobs={"tokens": [piece]}) for piece in pieces]
        return sse(map(data, [*chunks, completion("", "stop"), "[DONE]"]))

    return answer


async def complete(gateway, stream, **request):
    """The text, the tokens of the logprobs, and the last finish reason."""
    got = await gateway.openai.completions.create(model="m", stream=stream, **request)
    choices = [c async for piece in got for c in piece.choices] if stream else got.choices
    tokens = [token for choice in choices if choice.logprobs for token in choice.logprobs.tokens]
    return "".join(choice.text for choice in choices), "".join(tokens), choices[-1].finish_reason


@pytest.mark.parametrize("texts", [SECRET, ["a", SECRET]])
async def test_embeddings(start, provider, texts):
    gateway = await start(POLICY)
    provider.answer = VECTORS
    got = await gateway.openai.embeddings.create(model="m", input=texts, user=EMAIL)
    assert got.data[0].embedding == [0.5, 1e-7]
    secret, email = map(provider.last.token, ("secret", "email"))
    sent = secret if texts == SECRET else ["a", secret]
    assert provider.last.json == {
        "model": "m",
        "input": sent,
        "user": email,
        "encoding_format": "base64",
    }


@pytest.mark.parametrize("more", [{"warning": SECRET}, {"data": [{"embedding": [], "t": SECRET}]}])
async def test_vectors_pass_unparsed_only_with_no_text_beside_them(start, provider, more):
    assert Embeddings().holds_no_text(json.dumps(VECTORS).encode())
    gateway = await start(POLICY)
    provider.answer = Reply(VECTORS | more)
    got = await gateway.post({"input": SECRET}, "/v1/embeddings")
    assert got.body.decode() == json.dumps(VECTORS | more).replace(SECRET, provider.last.tokens[0])


@pytest.mark.parametrize("ids", [[1, 2], [[1, 2], [3]], ["a", [1.0]]])
@pytest.mark.parametrize(
    ("path", "key", "fix"),
    [
        ("/v1/embeddings", "input", "check_embedding_ctx_length=False"),
        ("/v1/completions", "prompt", "as a string"),
        ("/v1/moderations", "input", "Send strings"),
    ],
)
async def test_token_ids_are_refused_with_the_fix(start, provider, path, key, fix, ids):
    got = await (await start()).post({"model": "m", key: ids}, path)
    error = json.loads(got.body)["error"]
    assert (got.status, error["code"]) == (400, "unscannable_content")
    assert fix in error["message"]
    assert not provider.seen


async def test_moderations(start, provider):
    gateway = await start(POLICY)
    provider.answer = {"id": "modr-1", "model": "m", "results": [{"flagged": True}]}

    def parts(text):
        picture = {"type": "image_url", "image_url": {"url": "https://example.test/cat.png"}}
        return [{"type": "text", "text": text}, picture]

    for form in (str, parts):
        assert (await gateway.openai.moderations.create(input=form(SECRET))).results[0].flagged
        assert provider.last.json == {"input": form(provider.last.token("secret"))}


@pytest.mark.parametrize("size", [1, 4, 100])
async def test_a_completion_is_scanned_with_its_echo_and_logprobs(start, provider, stream, size):
    gateway = await start(POLICY)
    provider.answer = completing(lambda seen: f"{seen.json['prompt']} is {SECRET}, {KEY}", size)
    got = await complete(gateway, stream, prompt=SECRET, suffix=SECRET, stop=[SECRET], echo=True)
    token = provider.last.token("secret")
    assert got == (f"{token} is {token}, [credential]", "", "stop")
    assert provider.last.json["prompt"] == token
    assert SECRET not in provider.everything


async def test_a_clean_completion_keeps_its_logprobs(start, provider, stream):
    provider.answer = completing(lambda seen: "all is well")
    got = await complete(await start(), stream, prompt=["hi"], logprobs=1)
    assert got == ("all is well", "all is well", "stop")


async def test_a_cut_completion_ends_in_an_error(start, provider):
    provider.answer = sse([data(completion("it is Zq7-va"))])
    with pytest.raises(openai.APIError, match="ended before"):
        await complete(await start(POLICY), True, prompt="hi")
