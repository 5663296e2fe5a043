import base64
import io
import random
import re
import shutil

import pypdf
import pytest
from PIL import Image, ImageChops, ImageOps, PngImagePlugin
from reportlab.lib.utils import ImageReader

from benchmarks import screenshots
from benchmarks.documents import legibility
from gateway.documents.document import has_ocr, read
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy
from tests.support import chat
from tests.support.attachments import Chat, Responses, received, url
from tests.support.files import STAND_IN, docx, parts_of, pdf, picture, replacing, saved, scan
from tests.support.harness import arguments_of
from tests.support.needs import require
from tests.support.provider import TOKEN
from tests.support.values import EMAIL, SECRET

require(has_ocr(), "needs the ocr extra")

PAINTED = r"(?s)(?!.*(?:pat@|example))Writ.*day"
POLICY = "notice: false\ntools: {send: {bindings: {to: email}}}"


def opened(data):
    return Image.open(io.BytesIO(data))


def says(data):
    return "\n".join(read(data).texts)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "WEBP", "GIF"])
def test_a_value_is_painted_over_and_the_rest_stays(form):
    rebuilt = replacing(picture(form=form), EMAIL, ocr=True)
    before, after = opened(picture(form=form)), opened(rebuilt.data)
    assert (after.size, after.format) == (before.size, form)
    change = ImageChops.difference(before.convert("L"), after.convert("L"))
    left, top, right, bottom = change.point(lambda level: level > 60).getbbox()
    [cover] = rebuilt.covers
    assert 80 < left < cover.x < right < 270
    assert 10 < top < cover.y < bottom < 55
    assert re.fullmatch(PAINTED, says(rebuilt.data))
    box = ImageOps.expand(after.convert("RGB").crop((left, top, right, bottom)), 20)
    assert form != "PNG" or "abcdefgh2345" in says(saved(box, "PNG"))
    assert rebuilt.text == f"Write to {STAND_IN} today"


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(opened(picture()).rotate(90, expand=True), "JPEG", exif=exif)


def white_on_nothing():
    image = Image.new("RGBA", opened(picture()).size, "white")
    image.putalpha(ImageChops.invert(opened(picture()).convert("L")))
    return saved(image, "PNG")


def grainy_scan():
    grain = Image.frombytes("L", (1654, 2339), random.Random(1).randbytes(1654 * 2339))
    image = Image.new("L", grain.size, "white")
    image.paste(opened(picture()), (900, 1900))
    return saved(Image.blend(image, grain, 0.08), "JPEG")


def long_page():
    image = Image.new("RGB", (480, 6000), "white")
    image.paste(opened(picture()), (0, 5030))
    return saved(image, "PNG")


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(opened(picture()).rotate(90, expand=True), "PNG"),
        lambda: saved(opened(picture()).rotate(180), "PNG"),
        lambda: saved(opened(picture()).rotate(8, Image.BICUBIC, True, fillcolor="white"), "PNG"),
        turned_by_exif,
        white_on_nothing,
        long_page,
        grainy_scan,
    ],
    ids=["sideways", "upside down", "askew", "exif", "transparent", "long", "grainy"],
)
def test_a_value_is_found_however_the_picture_is_held(make):
    assert not re.search("pat@|example", says(replacing(make(), EMAIL, ocr=True).data))


def with_comment():
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Author", SECRET)
    return picture("Hello", pnginfo=chunks)


@pytest.mark.parametrize(
    "make",
    [
        with_comment,
        lambda: picture("Hello") + SECRET.encode(),
        lambda: picture("Hello", "JPEG", comment=SECRET),
    ],
    ids=["chunk", "after the end", "comment"],
)
async def test_metadata_goes_even_if_the_pixels_hold_nothing(start, provider, make):
    await (await start(POLICY)).post(Chat().body(Chat().turn(Chat().block(make(), "image/png"))))
    assert SECRET not in received(provider)
    assert re.search("IHDR|JFIF", received(provider))


def test_what_transparency_hides_is_wiped():
    image = opened(picture()).convert("RGBA")
    image.putalpha(0)
    document = read(saved(image, "PNG"))
    assert (document.texts, document.has_residue) == ([], True)
    assert opened(document.rebuild([]).data).getcolors() == [(480 * 68, (0, 0, 0, 0))]


def test_an_animation_is_not_read():
    data = picture("Hello", "GIF", save_all=True, append_images=[opened(picture("Later"))])
    assert read(data).unread == [("media", "it has more than one frame", False)]


async def test_each_protocol_gets_the_stand_ins_beside_the_picture(start, provider, api):
    gateway = await start(POLICY)
    for wrap in (api.turn, api.result):
        await gateway.post(api.body(wrap(api.block(picture(), "image/png"))), api.path)
        assert re.search(r"\[\[p:email:\w+\]\] at \(1\d\d, \d\d\)", received(provider))
        assert picture().decode("latin-1") not in received(provider)
    await gateway.post(
        clean := api.body(api.turn(api.block(picture("Hello"), "image/png"))), api.path
    )
    assert provider.last.json == clean


async def test_a_computer_use_screenshot_is_followed_by_its_stand_ins(start, provider):
    screen = {"type": "computer_screenshot", "image_url": url(picture(), "image/png")}
    item = {"type": "computer_call_output", "call_id": "c1", "output": screen}
    await (await start(POLICY)).post({"input": [item]}, Responses.path)
    output, remark = provider.last.json["input"]
    assert EMAIL not in says(base64.b64decode(output["output"]["image_url"].partition(",")[2]))
    assert (remark["role"], "[[p:email:" in str(remark["content"])) == ("user", True)


async def test_a_tool_gets_the_value_that_only_a_picture_showed(start, provider):
    gateway, message = await start(POLICY), Chat().turn(Chat().block(picture(), "image/png"))
    await gateway.chat(message)
    token = TOKEN.search(provider.last.json["messages"][0]["content"][1]["text"])[0]
    provider.answer = chat.answering(chat.assistant(None, ("send", {"to": token})))
    assert arguments_of(await gateway.chat(message)) == {"to": EMAIL}


def test_a_picture_in_a_word_file_is_painted():
    rebuilt = replacing(docx(picture=picture()), EMAIL, ocr=True)
    assert re.fullmatch(PAINTED, says(parts_of(rebuilt.data)["word/media/image1.png"]))


def test_a_scan_becomes_its_painted_picture_and_its_protected_text():
    rebuilt = replacing(scan(picture(form="JPEG"), "Page 1"), EMAIL, ocr=True)
    [page] = pypdf.PdfReader(io.BytesIO(rebuilt.data)).pages
    assert f"Page 1\n[In a picture]\nWrite to {STAND_IN} today" in page.extract_text()
    assert re.fullmatch(PAINTED, says(page.images[0].data))
    assert rebuilt.pages == []


def test_a_second_engine_no_longer_reads_the_values_in_english_or_chinese():
    require(shutil.which("tesseract"), "needs tesseract")
    planted, before, after = legibility(Guard(parse_policy(screenshots.POLICY)), range(2, 4))
    assert before > planted / 2
    assert after <= planted / 20


def test_a_page_of_several_pictures_is_drawn_without_the_text_that_is_known():
    def strips(canvas):
        for top in (0, 34):
            strip = opened(picture()).crop((0, top, 480, top + 34))
            canvas.drawImage(ImageReader(strip), 40, 400 - top)

    [drawn] = read(pdf(SECRET, draw=strips)).inner.values()
    assert drawn.texts == [f"Write to {EMAIL} today"]
