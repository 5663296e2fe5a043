"""Speech, transcription, pictures, reranking, and the routes that a policy names."""

import base64
import json

import openai
import pytest

from tests.files.test_uploads import RECORDING, TEXT, assert_nothing_leaked
from tests.support.files import picture
from tests.support.harness import error_of
from tests.support.provider import Reply, data, sse
from tests.support.storage import form_of
from tests.support.values import EMAIL, POLICY, SECRET

MEDIA = POLICY + "attachments: {media: allow, ocr: false}"


async def test_speech(start, provider):
    sound = b" \n" + RECORDING
    provider.answer = Reply([sound[:9], sound[9:]], content_type="audio/pcm")
    speech = (await start(POLICY)).openai.audio.speech
    got = await speech.create(model="tts", voice="alloy", input=TEXT, instructions=SECRET)
    assert got.content == sound
    assert_nothing_leaked(provider)


async def test_a_recording_goes_only_where_media_is_allowed(start, provider):
    asked = {"model": "whisper-1", "file": (f"{EMAIL}.wav", RECORDING), "prompt": TEXT}
    with pytest.raises(openai.BadRequestError, match="media: allow"):
        await (await start(POLICY)).openai.audio.transcriptions.create(**asked)
    assert not provider.seen
    transcriptions = (await start(MEDIA)).openai.audio.transcriptions
    words = [{"word": word} for word in SECRET.split("-")]
    provider.answer = {
        "text": SECRET,
        "words": words,
        "segments": [{"text": SECRET, "tokens": [7]}],
    }
    got = await transcriptions.create(**asked, timestamp_granularities=["word", "segment"])
    assert "93KfLm" not in got.to_json(warnings=False) and got.segments[0]["tokens"] is None
    assert form_of(provider.last)["file"][1] == RECORDING
    assert provider.last.raw.count(b'name="timestamp_granularities[]"') == 2
    provider.answer = Reply(f"It is {SECRET}.".encode(), content_type="text/plain")
    got = await transcriptions.create(**asked, response_format="text")
    assert got.startswith("It is") and SECRET not in got
    assert_nothing_leaked(provider)


@pytest.mark.parametrize("size", [1, 5])
async def test_a_streamed_transcript_is_the_whole_one(start, provider, size):
    text = f"It is {SECRET}"
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    events = [
        {"type": "transcript.text.delta", "delta": p, "logprobs": [{"token": p}]} for p in pieces
    ]
    provider.answer = sse(map(data, [*events, {"type": "transcript.text.done", "text": text}]))
    transcriptions = (await start(MEDIA)).openai.audio.transcriptions
    stream = await transcriptions.create(model="m", file=("a.wav", RECORDING), stream=True)
    *deltas, done = [event async for event in stream]
    assert "".join(each.delta for each in deltas) == done.text != text
    assert not any(each.logprobs for each in deltas)


async def test_pictures(start, provider):
    made = {
        "b64_json": base64.b64encode(picture()).decode(),
        "url": "https://a.test/p?sig=Zx81Kd2mQ9",
    }
    provider.answer = {"created": 1, "data": [made | {"revised_prompt": SECRET}]}
    images = (await start(POLICY + "attachments: {ocr: false}")).openai.images
    (got,) = (await images.generate(prompt=TEXT, size="1024x1024", user=EMAIL)).data
    assert (got.b64_json, got.url) == tuple(made.values()) and SECRET not in got.revised_prompt
    assert provider.last.json["size"] == "1024x1024"
    edit = {"prompt": TEXT, "image": [("a.png", picture()), ("b.png", picture())]}
    with pytest.raises(openai.BadRequestError, match="media: allow"):
        await images.edit(**edit)
    await (await start(MEDIA)).openai.images.edit(**edit)
    assert provider.last.raw.count(picture()) == 2
    assert_nothing_leaked(provider)


async def test_reranking(start, provider):
    provider.answer = {
        "results": [{"index": 0, "relevance_score": 0.9, "document": {"text": SECRET}}]
    }
    body = {"model": "r", "query": EMAIL, "documents": [TEXT, {"crmToken": "t-81Kd2"}], "top_n": 1}
    got = await (await start(POLICY)).post(body, "/v2/rerank")
    assert json.loads(got.body)["results"][0]["relevance_score"] == 0.9
    assert SECRET not in got.body.decode() and "t-81Kd2" not in provider.everything
    assert_nothing_leaked(provider)


async def test_an_upstream_can_take_one_small_route(start, provider):
    provider.answer = {}
    upstreams = f"""upstreams:
      - {{url: '{provider.url}/chat', protocols: [chat]}}
      - {{url: '{provider.url}/ranks', protocols: [rerank], key: key-of-the-reranker}}"""
    gateway = await start(upstreams, upstream=None)
    await gateway.post({"query": "a"}, "/v1/rerank")
    await gateway.request("GET", "/v1/files")
    assert [seen.path for seen in provider.seen] == ["/ranks/rerank", "/chat/files"]


async def test_a_named_route_has_every_string_scanned(start, provider):
    gateway = await start(POLICY + "json_routes: [/v1/classify, /v1/jobs/*]")
    provider.answer = {"id": SECRET, SECRET: [{"model": SECRET}]}
    body = {"id": EMAIL, "model": SECRET, "a": [{EMAIL: {"crmToken": "t-81Kd2", "name": SECRET}}]}
    for method, path in (("POST", "/v1/classify"), ("PUT", f"/v1/jobs/7?q={EMAIL}")):
        got = await gateway.request(method, path, body)
        assert got.status == 200 and SECRET not in got.body.decode()
    assert_nothing_leaked(provider)
    assert "t-81Kd2" not in provider.everything
    for path in ("/v1/jobs/7/more", "/v1/jobs/7%2Fmore", "/v1/jobs/..", "/v1/other"):
        assert (await gateway.post({}, path)).status == 404


async def test_a_named_route_is_no_raw_route(start, provider):
    gateway = await start(POLICY + "json_routes: /v1/classify")
    sound = {"a": [{"b": "data:audio/wav;base64," + base64.b64encode(RECORDING).decode()}]}
    for body in (SECRET.encode(), [SECRET], sound):
        assert error_of(await gateway.post(body, "/v1/classify"))["code"] == "unscannable_content"
    assert not provider.seen
    provider.answer = sse([data({"a": SECRET})])
    assert (await gateway.post({}, "/v1/classify")).status == 502
