import io

import pypdf
import pytest
from pypdf.actions import JavaScript
from pypdf.annotations import FreeText
from pypdf.generic import NameObject, StreamObject
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase import cidfonts, pdfmetrics

from gateway.documents.document import read
from tests.support.files import STAND_IN, everything_in, pdf, pdf_pages, picture, replacing, scan
from tests.support.values import SECRET


def changed(change, data=None, **options):
    writer = pypdf.PdfWriter(pypdf.PdfReader(io.BytesIO(data or pdf())), **options)
    if not options:
        writer = pypdf.PdfWriter(clone_from=io.BytesIO(data or pdf()))
    change(writer)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def say_hello(writer):
    content = StreamObject()
    content.set_data(b"BT /F1 12 Tf 50 700 Td (Hello) Tj ET")
    writer.pages[0].replace_contents(pypdf.generic.ContentStream(content, writer))


def with_xmp(writer):
    writer.xmp_metadata = (
        f"<?xpacket?><x:xmpmeta><dc:title>{SECRET}</dc:title></x:xmpmeta>".encode()
    )


def outline(canvas):
    canvas.bookmarkPage("a")
    canvas.addOutlineEntry(f"é {SECRET} 中", "a")


HIDING_PLACES = {
    "author": lambda: pdf(draw=lambda canvas: canvas.setAuthor(SECRET)),
    "own key": lambda: changed(lambda writer: writer.add_metadata({"/Client": SECRET})),
    "xmp": lambda: changed(with_xmp),
    "outline": lambda: pdf(draw=outline),
    "script": lambda: changed(lambda writer: writer.add_open_action(JavaScript(f"a('{SECRET}')"))),
    "attachment": lambda: changed(lambda writer: writer.add_attachment("a.txt", SECRET.encode())),
    "earlier revision": lambda: changed(say_hello, pdf(SECRET), incremental=True),
    "removed page": lambda: changed(lambda writer: writer.remove_page(1), pdf("Hello", SECRET)),
    "comment": lambda: pdf().replace(b"trailer", f"% {SECRET}\ntrailer".encode()),
    "after the end": lambda: pdf() + SECRET.encode(),
    "encrypted": lambda: pdf(
        draw=lambda canvas: canvas.setAuthor(SECRET), encrypt=StandardEncryption("", "owner")
    ),
}


@pytest.mark.parametrize("make", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_what_no_page_shows_is_read_and_not_passed_on(make):
    rebuilt = replacing(make(), SECRET)
    assert rebuilt.pages[0].startswith("Hello")
    assert SECRET not in everything_in(rebuilt.data)
    assert STAND_IN not in rebuilt.pages[0]


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: pdf(draw=lambda c: c.acroForm.textfield(name="code", value=SECRET)), "code: "),
        (lambda: pdf(draw=lambda c: c.linkURL(f"https://a.test/{SECRET}", (0, 0, 9, 9))), "a.test/"),
        (lambda: changed(lambda w: w.add_annotation(0, FreeText(text=SECRET, rect=(0, 0, 9, 9)))), "Note: "),
    ],
    ids=["field", "link", "note"],
)  # fmt: skip
def test_fields_links_and_notes_follow_their_pages_text(make, shown):
    rebuilt = replacing(make(), SECRET)
    assert shown + STAND_IN in rebuilt.pages[0]
    assert SECRET not in everything_in(rebuilt.data)


def test_the_new_pdf_has_each_pages_text_in_any_script():
    def chinese(canvas):
        pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))
        canvas.setFont("STSong-Light", 12)
        canvas.drawString(50, 400, "收件人的地址")

    rebuilt = replacing(pdf(f"Café (open) {SECRET}", "", "Last\npage", draw=chinese), SECRET)
    expected = [f"Café (open) {STAND_IN}\n收件人的地址", "", "Last\npage"]
    assert rebuilt.pages == expected
    assert [page.strip() for page in pdf_pages(rebuilt.data)] == expected
    assert expected[0] in read(rebuilt.data).texts


def test_columns_are_also_read_as_a_table():
    def table(canvas):
        for y, row in enumerate([("Full name", "City", "Pay"), ("Ann Lee", "", "5,100")]):
            for x, cell in enumerate(row):
                canvas.drawString(50 + 120 * x, 600 - 20 * y, cell)

    assert 'Full name\tCity\tPay\nAnn Lee\t\t"5,100"\n' in read(pdf(draw=table)).texts


def outlines(canvas):
    for x in range(40):
        canvas.circle(10 * x, 500, 4, fill=True)


def inline(canvas):
    from PIL import Image

    canvas.drawInlineImage(Image.open(io.BytesIO(picture())), 0, 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: scan(picture()),
        lambda: scan(picture(form="JPEG"), "Page 1"),
        lambda: scan(picture(), "A long text. " * 50),
        lambda: pdf("Page 1", draw=inline),
        lambda: pdf("Page 1", draw=outlines),
    ],
    ids=["scan", "numbered scan", "figure", "inline", "outlines"],
)
def test_unread_pictures_make_it_media(make):
    [unread] = read(make(), ocr=False).unread
    assert (unread.kind, unread.is_spare) == ("media", False)


@pytest.mark.parametrize("options", [{}, {"incremental": True}], ids=["rewritten", "appended"])
def test_a_picture_that_is_no_longer_shown_is_spare(options):
    document = read(changed(say_hello, scan(picture()), **options), ocr=False)
    assert {(unread.kind, unread.is_spare) for unread in document.unread} == {("media", True)}


def test_a_plain_pdf_is_wholly_read():
    document = read(changed(lambda writer: writer.root_object.pop(NameObject("/PageMode"), None)))
    assert (document.unread, document.has_residue, document.texts[0]) == ([], False, "Hello")


def test_a_tables_headings_reach_onto_the_next_page():
    def table(canvas):
        for rows in ([("Clerk", "Pay"), ("Ann", "5100")], [("Bob", "6200")]):
            for y, (clerk, pay) in enumerate(rows):
                canvas.drawString(50, 600 - 20 * y, clerk)
                canvas.drawString(200, 600 - 20 * y, pay)
            canvas.showPage()

    assert "Clerk\tPay\nBob\t6200\n" in read(pdf(draw=table)).texts
