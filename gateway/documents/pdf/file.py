"""A whole PDF: its pages, its earlier revisions and all that it carries beside them."""

import base64
import io
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from gateway.documents.layout import Layout, edited_lines
from gateway.documents.model import Edits, Reading, Rebuilt, Unread, Unreadable
from gateway.documents.passages import Passages, Slot, printable_strings
from gateway.documents.pdf import writer
from gateway.documents.pdf.objects import Objects, Stream, as_text, strings_in, xml_strings
from gateway.documents.pdf.pages import Page, Pictures, digest_of, read_page

MOST_PAGES = 2000
_MOST_REVISIONS = 20
_IMAGE = re.compile(rb"/Subtype\s*/Image\b")
_TEXT_OBJECT = re.compile(rb"\bBT\b(.{0,20000}?)\bET\b", re.DOTALL)
_XMP_THUMBNAIL = re.compile(r"(?<=GImg:image)(?:>|=\")([^<\"]*)")
_UNSEEN = Unread("media", "it holds a picture that none of its pages shows", is_spare=True)
_PACKED = Unread("document", "a part of it is packed in an unknown way", is_spare=True)


def read(data: bytes, with_pictures: bool) -> Reading:
    reading, document = Reading(), _open(data)
    is_encrypted = raw.FPDF_GetSecurityHandlerRevision(document) >= 0
    earlier = list(_earlier_revisions(data, reading))
    # A copy has only the objects that are in use, and they are decrypted.
    copies = [Objects(_copy(each)) for each in (document, *earlier)]
    dictionaries = b"".join(stream.dictionary for stream in copies[0].streams)
    has_patterns = b"/PatternType" in dictionaries and bool(_IMAGE.search(dictionaries))
    pictures = Pictures(with_pictures, has_patterns, len(data))
    pages = _pages(document, pictures)
    shown = set(pictures.files)
    hidden = [page for each in earlier for page in _pages(each, pictures) if page not in pages]

    carried = _Carried(reading, pictures.drawn)
    for objects in copies:
        carried.add(objects, is_in_use=True)
    if not is_encrypted:
        carried.add(Objects(data), is_in_use=False)
    carried.strings[printable_strings(data[: data.find(b"%PDF-")])] = None
    carried.strings[printable_strings(data.rpartition(b"%%EOF")[2])] = None

    passages = Passages()
    _add_pages(passages, pages)
    count = len(passages.texts)
    _add_pages(passages, hidden)
    passages.add(["\n\n".join(carried.strings)])
    reading.texts, reading.wording = passages.texts, passages.wording
    reading.files |= pictures.files
    reading.spare = set(reading.files) - shown
    reading.layout = pages, count, carried.attachments
    return reading


def rebuild(layout: Any, edits: list[Edits], pictures: dict[str, Rebuilt]) -> Rebuilt:
    """A new PDF of the protected text, and of those pictures that are given."""
    pages, count, attachments = layout
    passages = Passages()
    slots = _add_pages(passages, pages)
    passages.apply(edits[:count])
    sheets = []
    for page, rows in zip(pages, slots, strict=True):
        kept = [pictures[name] for name in page.pictures if name in pictures]
        lines = [edited_lines(rows), *(f"[In a picture]\n{one.text}" for one in kept if one.text)]
        if len(kept) < len(page.pictures):
            lines.append("[A picture on this page was left out.]")
        if attachments and page is pages[-1]:
            lines.append("[The files that were attached to this PDF were left out.]")
        sheets.append(writer.Sheet("\n".join(filter(None, lines)), [one.data for one in kept]))
    is_text = not any(sheet.pictures for sheet in sheets)
    return Rebuilt(writer.write(sheets), [sheet.text for sheet in sheets] if is_text else [])


def _add_pages(passages: Passages, pages: list[Page]) -> list[list[list[Slot]]]:
    layout, slots = Layout(passages), []
    for page in pages:
        slots.append(rows := layout.add_page(page.rows))
        for remark in page.remarks:
            rows.append([Slot(remark)])
            passages.add(rows[-1])
    return slots


def _open(data: bytes) -> Any:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable("it is locked with a password" if is_locked else "it is damaged") from None
    if len(document) > MOST_PAGES:
        raise Unreadable(f"it has more than {MOST_PAGES:,} pages")
    return document


def _pages(document: Any, pictures: Pictures) -> list[Page]:
    document.init_forms()
    return [read_page(document, index, pictures) for index in range(len(document))]


def _copy(document: Any) -> bytes:
    document.save(out := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
    return out.getvalue()


def _earlier_revisions(data: bytes, reading: Reading) -> Iterator[Any]:
    """Saving a change often only appends it, so that the file still begins with its old self."""
    ends = [mark.end() for mark in re.finditer(rb"startxref\s+[1-9]\d*\s+%%EOF", data)][:-1]
    if len(ends) > _MOST_REVISIONS:
        reading.has_residue = True
        return
    for end in ends:
        try:
            yield _open(data[:end])
        except Unreadable:  # the mark was that of an attachment
            continue


class _Carried:
    """Strings and files that are in the PDF, but on no page."""

    def __init__(self, reading: Reading, drawn: set[bytes]) -> None:
        self._reading = reading
        self._drawn = drawn
        self._seen: set[bytes] = set()
        self.strings: dict[str, None] = {}
        self.attachments = 0

    def add(self, objects: Objects, is_in_use: bool) -> None:
        self.strings |= dict.fromkeys(objects.strings())
        masks = objects.referred_to(b"SMask|Mask")
        attached = objects.referred_to(b"F|UF")
        texts = objects.referred_to(b"JS|V|RV|RC")
        for stream in objects.streams:
            if (digest := digest_of(stream.raw)) in self._seen:
                continue
            self._seen.add(digest)
            if re.search(rb"/(?:ObjStm|XRef|Length1|Type1C|CIDFontType0C)\b", stream.dictionary):
                continue
            is_image = _IMAGE.search(stream.dictionary)
            if is_image and b"/DCT" not in stream.dictionary:
                self._add_image(objects, stream, stream.number in masks)
            elif (data := objects.decoded(stream)) is None:
                if not is_in_use or stream.number in attached | texts:
                    self._reading.unread.append(_PACKED)
            elif digest_of(data) not in self._seen or digest_of(data) == digest:
                self._seen.add(digest_of(data))
                if is_image and (digest in self._drawn or stream.number in masks):
                    self.strings[printable_strings(data.partition(b"\xff\xdb\0")[0])] = None
                elif is_image or stream.number in attached or b"/EmbeddedFile" in stream.dictionary:
                    self.attachments += not is_image
                    self._add_file(data)
                else:
                    self._add_data(data, stream.number in texts, is_in_use)

    def _add_image(self, objects: Objects, stream: Stream, is_mask: bool) -> None:
        if is_mask or digest_of(stream.raw) in self._drawn:
            return
        # A copy packs what the original had left unpacked.
        if digest_of(objects.decoded(stream) or b"") not in self._drawn:
            self._reading.unread.append(_UNSEEN)

    def _add_file(self, data: bytes) -> None:
        self._reading.files[f"file {len(self._reading.files)}"] = data

    def _add_data(self, data: bytes, is_text: bool, is_in_use: bool) -> None:
        if re.match(rb"(?:\xef\xbb\xbf)?\s*<[?\w]", data):
            xml = data.decode(errors="replace")
            for thumbnail in _XMP_THUMBNAIL.findall(xml):
                self._add_file(base64.b64decode(thumbnail.replace("&#xA;", "") + "=="))
            self.strings |= dict.fromkeys(xml_strings(_XMP_THUMBNAIL.sub(">", xml)))
        elif is_text:
            self.strings[as_text(data)] = None
        elif not is_in_use:
            drawn = _TEXT_OBJECT.findall(data)
            lines = ["".join(text for _, text in strings_in(each)) for each in drawn]
            self.strings["\n".join(lines) if drawn else printable_strings(data)] = None
