"""What a PDF's page shows: rows of text, notes, form fields and pictures."""

import ctypes
import hashlib
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from gateway.documents.layout import Box, Row
from gateway.documents.model import MOST_PIXELS, Unreadable

_MOST_OBJECTS, _OBJECTS_PER_BYTE = 300_000, 4
_SMALLEST_PICTURE = 8
"""Pixels across. Anything smaller is a rule or a bullet."""
_LONGEST_SIDE = 2000
_SHORT_TEXT = 200
_SAMPLED_CHARACTERS = 20
_LINE = re.compile(r"[^\r\n]+")
_WORD = re.compile(r"\S+")


class Page(NamedTuple):
    rows: list[Row]
    remarks: list[str]
    """Notes, links and filled-in fields."""
    pictures: list[str]
    """Their names among the reading's files."""


class Pictures:
    """Those of one document. A logo that is on every page is kept once."""

    def __init__(self, are_wanted: bool, may_be_patterns: bool, file_size: int) -> None:
        self.objects_left = _MOST_OBJECTS + _OBJECTS_PER_BYTE * file_size
        """A small file can have every page draw one huge drawing."""
        self.may_be_patterns = may_be_patterns
        """A picture that a shape is filled with is seen only by drawing the page."""
        self._are_wanted = are_wanted
        self.files: dict[str, bytes] = {}
        self.drawn: set[bytes] = set()
        """The digests of the streams that some page shows."""

    def note(self, image: Any) -> bytes:
        self.drawn.add(digest := digest_of(bytes(image.get_data())))
        return digest

    def add(self, name: str, render: Callable[[], Any]) -> str:
        if name not in self.files:
            # Without OCR it is enough to know that there is a picture.
            out = io.BytesIO(b"" if self._are_wanted else b"\x89PNG\r\n\x1a\n")
            if self._are_wanted:
                render().save(out, "PNG", compress_level=1)
            self.files[name] = out.getvalue()
        return name


def digest_of(stream: bytes) -> bytes:
    return hashlib.sha256(stream.strip()).digest()


def read_page(document: Any, index: int, pictures: Pictures) -> Page:
    page = document[index]
    remarks = list(dict.fromkeys(_remarks(document, page)))
    if raw.FPDFPage_GetAnnotCount(page) and raw.FPDFPage_Flatten(page, 0) == raw.FLATTEN_SUCCESS:
        page.close()  # what its stamps and fields show is now a part of it
        page = document[index]
    characters = page.get_textpage()
    # PDFium joins a word that is broken at a hyphen, and marks the place.
    text = characters.get_text_range().replace("\ufffe", "-").replace("\x02", "-")
    spaces = (space.start() for space in islice(re.finditer(" ", text), _SAMPLED_CHARACTERS))
    has_spaces = not all(raw.FPDFText_IsGenerated(characters, index) for index in spaces)
    rows = [_row(characters, line, has_spaces) for line in _LINE.finditer(text)]
    images, letters, segments = _graphics(page, pictures)
    digests = [pictures.note(image) for image in images]
    # A scan may be in strips or in layers.
    is_scan = len(text) < _SHORT_TEXT and (len(images) > 1 or pictures.may_be_patterns)
    is_drawing = segments > 30 + 10 * len(text)  # its letters may be outlines
    is_garbled = _is_garbled(characters)
    names = []
    if is_scan or is_drawing or is_garbled:
        for handle in () if is_garbled else letters:  # they are known exactly, and OCR might err
            raw.FPDFTextObj_SetTextRenderMode(handle, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        scale = min(3, _LONGEST_SIDE / max(page.get_size()))
        name = f"page {index} {digest_of(text.encode(errors='replace') + b''.join(digests)).hex()}"
        names.append(pictures.add(name, lambda: page.render(scale).to_pil()))
    else:
        for image, digest in zip(images, digests, strict=True):
            if min(image.get_px_size()) >= _SMALLEST_PICTURE:
                names.append(pictures.add(digest.hex(), lambda: _upright(image, page)))  # noqa: B023
    page.close()
    return Page(rows, remarks, list(dict.fromkeys(names)))


def _upright(image: Any, page: Any) -> Any:
    """All of it, whatever covers or crops it on the page."""
    return image.get_bitmap(render=True).to_pil().rotate(-page.get_rotation(), expand=True)


def _graphics(page: Any, pictures: Pictures) -> tuple[list[Any], list[Any], int]:
    """Its images, its texts, and the number of segments in filled shapes other than rectangles."""
    images, letters, segments = [], [], 0
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    count = raw.FPDFPage_CountObjects(page)
    handles = [raw.FPDFPage_GetObject(page, index) for index in range(count)]
    for handle in handles:
        pictures.objects_left -= 1
        if pictures.objects_left < 0:
            raise Unreadable("its pages draw far more shapes than a file of its size should")
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            letters.append(handle)
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            inner = range(raw.FPDFFormObj_CountObjects(handle))
            handles += (raw.FPDFFormObj_GetObject(handle, index) for index in inner)
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            images.append(image := pdfium.PdfObject(handle, page=page, pdf=page.pdf))
            width, height = image.get_px_size()
            if width * height > MOST_PIXELS:
                raise Unreadable(f"it has a picture of more than {MOST_PIXELS:,} pixels")
        elif kind == raw.FPDF_PAGEOBJ_PATH and (size := raw.FPDFPath_CountSegments(handle)) > 5:
            raw.FPDFPath_GetDrawMode(handle, fill, stroke)
            segments += size if fill.value else 0
    return images, letters, segments


def _is_garbled(characters: Any) -> bool:
    """Whether its fonts fail to say which letters they draw."""
    count = characters.count_chars()
    sample = range(0, count, count // _SAMPLED_CHARACTERS + 1)
    unknown = sum(raw.FPDFText_HasUnicodeMapError(characters, index) == 1 for index in sample)
    return unknown * 3 > len(sample)


def _row(characters: Any, line: re.Match[str], has_spaces: bool) -> Row:
    """A line, cut wherever two words are further apart than in a sentence.

    Where a page draws its spaces, a gap without one is between cells, even if it is narrow.
    """
    start, text, handle = line.start(), line[0], characters.raw
    first, last = raw.FS_RECTF(), raw.FS_RECTF()
    if raw.FPDFText_CountRects(handle, start, len(text)) < 2 and "  " not in text:
        return [Box(text, 0, 0)]
    boxes: Row = []
    for word in _WORD.finditer(text):
        raw.FPDFText_GetLooseCharBox(handle, start + word.start(), first)
        raw.FPDFText_GetLooseCharBox(handle, start + word.end() - 1, last)
        gap = (first.left - boxes[-1].right) / max(first.top - first.bottom, 1) if boxes else 9
        is_undrawn = gap > 0.4 and raw.FPDFText_IsGenerated(handle, start + word.start() - 1)
        if gap > 0.8 or (is_undrawn and has_spaces):
            boxes.append(Box(word[0], first.left, last.right))
        else:
            space = " " if abs(gap) > 0.05 else ""  # some programs put one of no width in a link
            boxes[-1] = Box(boxes[-1].text + space + word[0], boxes[-1].left, last.right)
    return boxes


def _remarks(document: Any, page: Any) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind == raw.FPDF_ANNOT_WIDGET and document.formenv:
            value = _string(raw.FPDFAnnot_GetFormFieldValue, document.formenv, note)
            name = _string(raw.FPDFAnnot_GetFormFieldName, document.formenv, note)
            hint = _string(raw.FPDFAnnot_GetFormFieldAlternateName, document.formenv, note)
            labels = dict.fromkeys(filter(None, (re.sub(r"\[\d+\]", "", name), hint)))
            yield from (f"{label}: {value}" for label in labels if value not in ("", "Off"))
        elif kind == raw.FPDF_ANNOT_LINK:
            action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
            if target := _string(raw.FPDFAction_GetURIPath, document, action, encoding="utf-8"):
                yield f"Link to {target}"
        elif contents := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents"):
            yield f"Note: {contents}"
        raw.FPDFPage_CloseAnnot(note)


def _string(function: Any, *arguments: Any, encoding: str = "utf-16-le") -> str:
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, function.argtypes[-2]), size)
    return buffer.raw.decode(encoding, "replace").rstrip("\0")
