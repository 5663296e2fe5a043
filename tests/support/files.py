"""Documents and pictures with values planted in them, and ways to look into what became of them."""

import io
import re
import zipfile
from urllib.parse import unquote

from tests.support.values import EMAIL

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def saved(thing, *arguments, **options):
    thing.save(out := io.BytesIO(), *arguments, **options)
    return out.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_parts(data, changes):
    """A change is a part's new content, or a pair of what to replace in it and by what."""
    parts = parts_of(data) if data else {}
    for name, change in changes.items():
        if isinstance(change, tuple):
            assert change[0].encode() in parts[name]
            change = parts[name].decode().replace(*change, 1)
        parts[name] = change
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return out.getvalue()


def docx(text="Hello", body="", picture=None):
    """`body` is XML that follows the paragraph with the text."""
    import docx

    document = docx.Document()
    document.add_paragraph(text)
    if picture:
        document.add_picture(io.BytesIO(picture))
    changes = {"word/document.xml": ("<w:sectPr", body + "<w:sectPr")}
    return with_parts(saved(document), changes) if body else saved(document)


def xlsx(rows, formats=None):
    """`formats` has number formats by column, counted from 0."""
    import xlsxwriter

    with xlsxwriter.Workbook(out := io.BytesIO(), {"strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        styles = {n: book.add_format({"num_format": code}) for n, code in (formats or {}).items()}
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(number, column, value, styles.get(column))
    return out.getvalue()


def pdf(*pages, draw=None, **options):
    """`draw` gets the canvas while it is on the first page."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(out := io.BytesIO(), invariant=True, **options)
    for number, page in enumerate(pages or ["Hello"]):
        text = canvas.beginText(50, 780)
        text.textLines(page)
        canvas.drawText(text)
        if draw and not number:
            draw(canvas)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def scan(image, text="", **options):
    from reportlab.lib.utils import ImageReader

    reader = ImageReader(io.BytesIO(image))
    return pdf(text, draw=lambda canvas: canvas.drawImage(reader, 40, 300), **options)


def picture(text=f"Write to {EMAIL} today", form="PNG", **options):
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (480, 40 + 28 * len(text.splitlines())), "white")
    ImageDraw.Draw(image).text((15, 20), text, "black", ImageFont.load_default(20), spacing=8)
    return saved(image, form, **options)


def everything_in(data):
    """All the text that can be got out of a file, by other libraries than the gateway's."""
    text = data.decode("latin-1") + data.decode("utf-8", "replace").replace("\0", "")
    if data.startswith(b"PK\3\4"):
        return text + "\n".join(map(everything_in, parts_of(data).values()))
    if data.startswith(b"%PDF"):
        return text + "\n".join(pdf_pages(data))
    return f"{text}\n{unquote(text)}\n{re.sub('<[^>]*>', '', text)}"


def pdf_pages(data):
    import pypdf

    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data), strict=True).pages]


STAND_IN = "[[p:x:abcdefgh2345]]"


def replacing(data, *values, ocr=False):
    """The file rebuilt with `STAND_IN` wherever its texts show one of the values."""
    from gateway.documents.document import read

    document = read(data, ocr=ocr)
    assert not [unread for unread in document.unread if not unread.is_spare]
    pattern = re.compile("|".join(map(re.escape, values)))
    edits = [[(*at.span(), STAND_IN) for at in pattern.finditer(text)] for text in document.texts]
    assert any(edits), "no text shows the value"
    return document.rebuild(edits)
