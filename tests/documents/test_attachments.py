"""Inline files through a running gateway, judged by the bytes that the provider received."""

import base64
import json
import random
import re

import pytest

from gateway.authoring.bodies import as_request, unread_strings
from gateway.documents import shelf
from tests.support.attachments import (
    DOCX,
    Chat,
    Gemini,
    Messages,
    Responses,
    encoded,
    received,
    url,
)
from tests.support.chat import user
from tests.support.files import (
    docx,
    pdf,
    pdf_pages,
    picture,
    scan,
    with_parts,
    xlsx,
)
from tests.support.harness import error_of
from tests.support.values import EMAIL, POLICY, SECRET

# OCR is turned off by name, so that these hold with the extra and without it.
STRICT = POLICY + "notice: false\nattachments: {ocr: false}"
LENIENT = POLICY + "notice: false\nattachments: {ocr: false, media: allow}"
WAV = b"RIFF\x24\0\0\0WAVEfmt " + bytes(200)
NOTE = "left out an attachment"


def as_file(file_data, name="a"):
    return {
        "messages": [user([{"type": "file", "file": {"file_data": file_data, "filename": name}}])]
    }


def sent_file(provider):
    return provider.last.json["messages"][-1]["content"][0]["file"]["file_data"]


CSV = f"\ufeffid;crmToken\r\n1;crm-7Hq2Lx\r\n\r\né {EMAIL}".encode()


@pytest.mark.parametrize(
    "header",
    [
        "data:text/plain;base64",
        "data:image/svg+xml;base64",
        "data:image/png;base64",
        "data:text/csv;name=a.csv;base64",
        "data:text/csv; charset=utf-8;base64",
        'data:text/csv;charset="utf-8"; BASE64 ',
        "data:text/csv;base64;name=a.csv",
        " DATA:;base64",
        "da\nta:text/csv;base64",
    ],
)
async def test_any_data_url_is_read(start, provider, header):
    await (await start(STRICT)).post(as_file(f"{header},{encoded(CSV).replace('=', '%3D')}"))
    text = base64.b64decode(sent_file(provider).removeprefix(f"{header},")).decode()
    assert text.startswith("\ufeffid;crmToken\r\n1;[[p:secret:")
    assert EMAIL not in text


async def test_a_data_url_without_base64_is_read(start, provider):
    await (await start(STRICT)).post(as_file("data:text/csv,id%3BcrmToken%0A1%3Bcrm%2D7Hq2Lx"))
    assert sent_file(provider).startswith("data:text/csv,id%3BcrmToken%0A1%3B[[p:secret:")


@pytest.mark.parametrize("data", [b"Hello", WAV], ids=["text", "media"])
async def test_a_value_among_a_data_urls_parameters_is_left_out(start, provider, data):
    await (await start(LENIENT)).post(as_file(url(data, f"audio/wav;name={SECRET}")))
    assert sent_file(provider) == url(data, "audio/wav")


@pytest.mark.parametrize(
    "value",
    [
        f"data:text/csv;base64{encoded(CSV)}",
        f"data:text/csv;base64,{encoded(CSV)}!",
        f"data:base64,{encoded(CSV)}",
        f"*{encoded(CSV * 9)}",
    ],
    ids=["no comma", "stray character", "no semicolon", "bare"],
)
async def test_what_cannot_be_decoded_is_refused_under_any_policy(start, provider, value):
    gateway = await start("attachments: {media: allow, other_documents: allow}")
    assert ((await gateway.post(as_file(value))).status, provider.seen) == (400, [])


@pytest.mark.parametrize(
    ("api", "block"),
    [
        (Responses, lambda link: {"type": "input_file", "file_url": link}),
        (Gemini, lambda link: {"fileData": {"fileUri": link}}),
        (Messages, lambda link: {"type": "document", "source": {"type": "url", "url": link}}),
    ],
    indirect=["api"],
)
async def test_a_data_url_in_the_place_of_a_link_is_read(start, provider, api, block):
    await (await start(STRICT)).post(api.body(api.turn(block(url(docx(SECRET), DOCX)))), api.path)
    assert SECRET not in received(provider)
    assert "[[p:secret:" in received(provider)


@pytest.mark.parametrize("link", [f"data:text/plain,{SECRET}", SECRET, f"https://x.test/{SECRET}"])
async def test_text_in_the_place_of_media_is_still_scanned(start, provider, link):
    parts = [
        {"type": "image_url", "image_url": {"url": link}},
        {"type": "input_audio", "input_audio": {"data": link}},
    ]
    await (await start(LENIENT)).post({"messages": [user(parts)]})
    assert SECRET not in provider.everything


MEDIA = {
    "picture": (picture(), "image/png"),
    "recording": (WAV, "audio/wav"),
    "scan": (scan(picture(), "Page 1"), "application/pdf"),
    "picture in a docx": (docx(picture=picture()), DOCX),
}


@pytest.mark.parametrize("file", MEDIA.values(), ids=MEDIA)
async def test_unread_media_passes_only_if_the_policy_allows_it(start, provider, api, file):
    request = api.body(api.turn(api.block(*file)))
    refused = await (await start(STRICT)).post(request, api.path)
    assert (refused.status, provider.seen) == (400, [])
    assert "`attachments: {media: allow}`" in error_of(refused)["message"]
    allowing = await start(LENIENT)
    await allowing.post(request, api.path)
    assert provider.last.json == request
    assert 'gateway_uninspected_total{kind="media"} 1.0' in await allowing.metrics()


async def test_with_no_policy_and_no_ocr_extra_a_picture_is_refused(start, provider, monkeypatch):
    monkeypatch.setattr("gateway.documents.document.has_ocr", lambda: False)
    refused = await (await start()).post(as_file(url(picture(), "image/png")))
    assert (refused.status, provider.seen) == (400, [])
    assert "`ocr` extra" in error_of(refused)["message"]


async def test_later_on_an_unread_attachment_becomes_a_note(start, provider, api):
    gateway, block = await start(STRICT), api.block(picture(), "image/png")
    assert (await gateway.post(api.body(api.turn(block)), api.path)).status == 400
    await gateway.post(api.body(api.turn(block), api.turn(api.text("Go on"))), api.path)
    note = re.search(r'"(\[A privacy[^"]*)"', received(provider))[1]
    assert provider.last.json[api.history][0] == api.turn(api.text(note))
    await gateway.post(api.body(api.result(block)), api.path)
    in_result = api.block(note.encode(), "text/plain") if type(api) is Gemini else api.text(note)
    assert provider.last.json[api.history] == [api.result(in_result)]
    assert 'action="dropped",class="attachment"' in await gateway.metrics()


async def test_where_no_note_can_stand_the_request_is_refused(start, provider):
    screen = {"type": "input_image", "image_url": url(picture(), "image/png")}
    item = {"type": "computer_call_output", "call_id": "c1", "output": screen}
    refused = await (await start(STRICT)).post({"input": [item, user("Go on")]}, Responses.path)
    assert (refused.status, provider.seen) == (400, [])


async def test_a_picture_that_a_tools_rule_hides_becomes_text(start, provider):
    policy = "notice: false\ntools: {look: {result: {allow: [id]}}}"
    await (await start(policy)).post(
        Chat().body(Chat().result(Chat().block(picture(), "image/png")))
    )
    assert provider.last.json["messages"][0]["content"] == [{"type": "text", "text": "[hidden]"}]


@pytest.mark.parametrize(
    "data", [b"PK\x03\x04\x14\x00", b"%PDF-1.4 broken", SECRET.encode("utf-16")], ids=range(3)
)
async def test_other_documents_are_refused_unless_the_policy_allows_them(start, provider, data):
    request = as_file(url(data, "text/plain"), "Q3 report.docx")
    message = error_of(await (await start(LENIENT)).post(request))["message"]
    assert message.startswith("In messages[0], the file Q3 report.docx cannot be inspected: it is")
    assert ("other_documents: allow" in message, provider.seen) == (True, [])
    allowing = await start("attachments: {other_documents: allow}")
    await allowing.post(request)
    assert provider.last.json == request
    assert 'gateway_uninspected_total{kind="document"} 1.0' in await allowing.metrics()


@pytest.mark.parametrize("value", [SECRET, "Maria Gonzalez"])
async def test_a_refusal_does_not_name_a_file_whose_name_holds_a_value(start, value):
    gateway = await start(STRICT)
    refused = await gateway.post(as_file(url(b"%PDF-", "application/pdf"), f"for {value}.pdf"))
    assert "an attachment cannot be inspected: it is damaged" in error_of(refused)["message"]
    assert value not in refused.body.decode() + json.dumps(gateway.audit())


@pytest.mark.parametrize("slash", ["/", "\\/"])
async def test_a_file_that_is_written_into_a_text_file_is_an_attachment(start, provider, slash):
    def example(data, kind):
        row = json.dumps({"to": EMAIL, "url": url(data, kind), "note": SECRET})
        return as_file(url(row.replace("/", slash).encode(), "application/jsonl"))

    gateway = await start(STRICT)
    assert (
        "media: allow" in error_of(await gateway.post(example(picture(), "image/png")))["message"]
    )
    await gateway.post(example(pdf(f"Write to {EMAIL}"), "application/pdf"))
    row = json.loads(base64.b64decode(sent_file(provider).partition(",")[2]))
    (page,) = pdf_pages(base64.b64decode(row["url"].partition(",")[2]))
    assert row["to"] in page and EMAIL not in page and SECRET not in row["note"]
    await (await start(LENIENT)).post(example(WAV, "audio/wav"))
    row = json.loads(base64.b64decode(sent_file(provider).partition(",")[2]))
    assert row["url"] == url(WAV, "audio/wav") and row["to"] != EMAIL


@pytest.mark.parametrize(("make", "kind"), [(docx, DOCX), (pdf, "application/pdf")])
async def test_a_document_is_protected_and_a_clean_one_keeps_its_bytes(
    start, provider, api, make, kind
):
    gateway = await start(STRICT)
    for wrap in (api.turn, api.result):
        await gateway.post(api.body(wrap(api.block(make(f"Use {SECRET} now"), kind))), api.path)
        assert SECRET not in received(provider)
        assert re.search(r"Use \[\[p:secret:\w+\]\] now", received(provider))
        assert "%PDF" not in received(provider)
        await gateway.post(clean := api.body(wrap(api.block(make(), kind))), api.path)
        assert provider.last.json == clean


@pytest.mark.parametrize("api", [Messages], indirect=True)
async def test_an_anthropic_document_stays_one_and_keeps_its_pages_for_citations(
    start, provider, api
):
    gateway = await start(STRICT)
    block = api.block(pdf("One", SECRET), "application/pdf") | {
        "cache_control": {"type": "ephemeral"}
    }
    await gateway.post(api.body(api.turn(block)), api.path)
    [sent] = provider.last.json["messages"][0]["content"]
    assert sent["source"].pop("data").startswith("--- Page 1 ---\nOne\n--- Page 2 ---\n[[p:secret:")
    assert sent == block | {"source": {"type": "text", "media_type": "text/plain"}}
    await gateway.post(api.body(api.turn(block | {"citations": {"enabled": True}})), api.path)
    source = provider.last.json["messages"][0]["content"][0]["source"]
    first, second = pdf_pages(base64.b64decode(source["data"]))
    assert (first.strip(), second.strip()[:11]) == ("One", "[[p:secret:")


async def test_a_sheets_headings_are_fields_and_its_values_become_known(start, provider):
    rows = [
        ["Export"],
        [],
        ["id", "CRM token", "note"],
        [1, "crm-7Hq2Lx", "a, b"],
        [],
        [2, 884211907],
    ]
    request = as_file(url(xlsx(rows), "application/octet-stream"))
    request["messages"].insert(0, user("Is crm-7Hq2Lx there?"))
    await (await start(STRICT)).post(request)
    assert not re.search("7Hq2Lx|884211907", received(provider))
    assert "a, b" in received(provider)


async def test_with_media_allowed_the_text_around_a_picture_is_still_protected(start, provider):
    gateway = await start(LENIENT)
    await gateway.post(as_file(url(docx(SECRET, picture=picture()), DOCX)))
    assert (SECRET in received(provider), "\x89PNG" in received(provider)) == (False, True)
    await gateway.post(as_file(url(scan(picture(), SECRET), "application/pdf"), f"{SECRET}.pdf"))
    assert SECRET not in received(provider)
    assert "A picture on this page was left out" in received(provider)


async def test_an_unread_thumbnail_is_dropped_and_costs_no_refusal(start, provider):
    data = with_parts(docx(), {"docProps/thumbnail.jpeg": picture(form="JPEG")})
    await (await start(STRICT)).post(as_file(url(data, DOCX)))
    assert ("Hello" in received(provider), "JFIF" in received(provider)) == (True, False)


async def test_a_large_file_that_comes_again_is_read_once(start, provider, monkeypatch):
    readings, read = [], shelf.read
    monkeypatch.setattr(shelf, "read", lambda *given: readings.append(1) or read(*given))
    font = b"maxp" + random.Random(1).randbytes(7 << 20)
    block = Chat().block(with_parts(docx(SECRET), {"word/fonts/a.ttf": font}), DOCX)
    gateway, sent = await start(STRICT), set()
    for remark in ("Look", "The message around it may change"):
        await gateway.post({"messages": [user([block, Chat().text(remark)])]})
        sent.add(sent_file(provider))
    assert (len(readings), len(sent)) == (1, 1)


def test_tools_for_people_tell_a_files_name_from_its_content():
    protocol, request = as_request({"model": "m"} | as_file(url(WAV, "audio/wav"), "call.wav"))
    unread = [leaf.value for leaf in unread_strings(request.body, protocol.layout.shape)]
    assert (url(WAV, "audio/wav") in unread, "call.wav" in unread) == (True, False)
