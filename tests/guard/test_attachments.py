import base64
import io

import pytest
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tests.support.chat import user
from tests.support.harness import error_of
from tests.support.values import EMAIL, POLICY, SECRET

KEY_SHAPED = "/AKIA" + "QWERTYUIOP234567/AA"
PICTURE = "iVBORw0KGgoA" + "AAAA" * 30 + KEY_SHAPED + "AAAA" * 30


def pdf(text="Hello", note=None, author=None, password=None):
    writer = PdfWriter()
    page = writer.add_blank_page(400, 200)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    page[NameObject("/Resources")] = DictionaryObject(
        {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
    )
    content = ContentStream(None, writer)
    content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    if note:
        writer.add_annotation(0, FreeText(text=note, rect=(0, 0, 50, 50)))
    if author:
        writer.add_metadata({"/Author": author})
    if password:
        writer.encrypt(password)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def attached(content, media_type):
    url = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return {"messages": [user([{"type": "file", "file": {"file_data": url, "filename": "a"}}])]}


@pytest.mark.parametrize(
    "media_type", ["text/plain", "application/json", "image/svg+xml", "application/octet-stream"]
)
async def test_a_text_document_is_protected(start, provider, media_type):
    gateway = await start(POLICY)
    await gateway.post(
        attached(f"\ufeffid;crmToken\r\n1;crm-7Hq2Lx\r\n\r\né {EMAIL}".encode(), media_type)
    )
    url = provider.last.json["messages"][-1]["content"][0]["file"]["file_data"]
    text = base64.b64decode(url.removeprefix(f"data:{media_type};base64,")).decode()
    assert text.startswith("\ufeffid;crmToken\r\n1;[[p:secret:")
    assert EMAIL not in text


@pytest.mark.parametrize("where", ["text", "note", "author"])
async def test_a_pdf_passes_only_if_it_holds_nothing_sensitive(start, provider, where):
    gateway = await start(POLICY + "notice: false")
    refused = await gateway.post(attached(pdf(**{where: f"for {SECRET}"}), "image/png"))
    assert (refused.status, error_of(refused)["code"], provider.seen) == (
        400,
        "unscannable_content",
        [],
    )
    assert "messages[0], a PDF holds a value of class secret" in error_of(refused)["message"]
    clean = attached(pdf(**{where: "nothing"}), "application/pdf")
    await gateway.post(clean)
    assert provider.last.json == clean


@pytest.mark.parametrize(
    "content",
    [b"PK\x03\x04\x14\x00", b"%PDF-1.4 broken", pdf(password="x"), SECRET.encode("utf-16")],
    ids=range(4),
)
async def test_other_documents_are_refused_unless_the_policy_allows_them(start, provider, content):
    request = attached(content, "text/plain")
    refused = await (await start(POLICY)).post(request)
    assert (refused.status, provider.seen) == (400, [])
    assert "other_documents: allow" in error_of(refused)["message"]
    allowing = await start("attachments: {other_documents: allow}")
    await allowing.post(request)
    assert provider.last.json == request
    assert 'gateway_uninspected_total{kind="document"} 1.0' in await allowing.metrics()


async def test_media_passes_unread_unless_the_policy_refuses_it(start, provider):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}
    request = {
        "messages": [
            user(
                [image, {"type": "input_audio", "input_audio": {"data": PICTURE, "format": "wav"}}]
            )
        ]
    }
    gateway = await start(POLICY)
    await gateway.post(request)
    assert provider.last.json == request
    assert 'gateway_uninspected_total{kind="media"} 2.0' in await gateway.metrics()
    assert (await (await start("attachments: {media: refuse}")).post(request)).status == 400


@pytest.mark.parametrize("url", [f"data:text/plain,{SECRET}", SECRET, f"https://x.test/{SECRET}"])
async def test_text_in_the_place_of_media_is_still_scanned(start, provider, url):
    gateway = await start(POLICY)
    parts = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "input_audio", "input_audio": {"data": url}},
    ]
    await gateway.post({"messages": [user(parts)]})
    assert SECRET not in provider.everything
